// Shows one step at a time. The address remembers which.
const tabs = [...document.querySelectorAll('[role=tab]')];
const panelOf = (tab) => document.getElementById(tab.getAttribute('aria-controls'));

function select(chosen) {
  for (const tab of tabs) {
    tab.setAttribute('aria-selected', tab === chosen);
    tab.tabIndex = tab === chosen ? 0 : -1;
    panelOf(tab).hidden = tab !== chosen;
  }
}

function choose(tab) {
  select(tab);
  tab.focus();
  history.replaceState(null, '', '#' + panelOf(tab).id);
}

tabs.forEach((tab, at) => {
  tab.addEventListener('click', () => choose(tab));
  tab.addEventListener('keydown', (event) => {
    const moves = { ArrowDown: at + 1, ArrowRight: at + 1, ArrowUp: at - 1, ArrowLeft: at - 1, Home: 0, End: tabs.length - 1 };
    const next = tabs[moves[event.key]];
    if (next && !event.altKey && !event.metaKey) {
      event.preventDefault();
      choose(next);
    }
  });
});

const lastChange = tabs.findLast((tab) => tab.classList.contains('changes'));
select(tabs.find((tab) => '#' + panelOf(tab).id === location.hash) ?? lastChange);
