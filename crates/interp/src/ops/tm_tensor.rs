//! Scans, scatters and sorts, one element at a time.

use tilewright_ir::dialects::arith;
use tilewright_ir::dialects::tm_tensor::{self, KeyOrder};
use tilewright_ir::{Op, Value};
use tilewright_runtime::Element;

use crate::data::Data;
use crate::fault::{Result, fault};
use crate::machine::Machine;
use crate::view::{Owner, Span, View, for_each_index};

meanings! {
    tm_tensor::Scan => scan,
    tm_tensor::Scatter => scatter,
    tm_tensor::Sort => sort,
    tm_tensor::Topk => topk,
}

/// What the body of `op` yields.
fn call_body(m: &mut Machine, op: Op, arguments: &[u64]) -> Result<u64> {
    m.check_interrupt()?;
    let body = m.ir.body(op);
    m.run_block(body, arguments.iter().copied().map(Data::from).collect())?;
    m.bits(m.ir.yielded(body)[0])
}

fn copies(m: &Machine, values: &[Value]) -> Result<Vec<View>> {
    values.iter().map(|&value| m.view(value)?.copy(Owner::Host)).collect()
}

fn with_last(view: &View, dim: usize) -> View {
    view.select_dims((0..view.rank()).filter(|&other| other != dim).chain([dim]))
}

fn check_same(a: &[usize], b: &[usize]) -> Result<()> {
    if a == b { Ok(()) } else { Err(fault!("the sizes {a:?} and {b:?} must agree")) }
}

fn all_but_last(view: &View) -> &[usize] {
    &view.sizes[..view.rank() - 1]
}

fn scan(m: &mut Machine, op: tm_tensor::Scan) -> Result<Vec<Data>> {
    let (ir, dim) = (m.ir, op.dimension(m.ir) as usize);
    let (input, results) = (m.view(op.inputs(ir)[0])?, copies(m, op.outputs(ir))?);
    let (input, output, last) = (with_last(&input, dim), with_last(&results[0], dim), &results[1]);
    check_same(&input.sizes, &output.sizes)?;
    check_same(all_but_last(&input), &last.sizes)?;
    let is_sum = tm_tensor::only_op(ir, op.0).is_some_and(|only| ir.is::<arith::AddF>(only));
    let element = input.element;
    for_each_index(&last.sizes, |row| {
        let (mut terms, output) = (input.at(row)?.lanes()?, output.at(row)?);
        if !op.inclusive(ir) {
            terms.insert(0, last.load(row)?);
            terms.pop();
        }
        let (mut running, mut sum) = (0, -0.0);
        for (position, &term) in (0..).zip(&terms) {
            running = match position {
                _ if is_sum => {
                    sum += element.decode(term);
                    element.encode(sum)
                }
                0 => term,
                _ => call_body(m, op.0, &[running, term])?,
            };
            output.store(&[position], running)?;
        }
        if terms.len() > 1 { last.store(row, running) } else { Ok(()) }
    })?;
    Ok(results.into_iter().map(Data::from).collect())
}

fn scatter(m: &mut Machine, op: tm_tensor::Scatter) -> Result<View> {
    let ir = m.ir;
    let (updates, indices) = (m.view(op.inputs(ir)[0])?, m.view(op.inputs(ir)[1])?);
    let result = m.view(op.outputs(ir)[0])?.copy(Owner::Host)?;
    check_same(&updates.sizes[..1], &indices.sizes[..1])?;
    let leading = result.rank() + 1 - updates.rank();
    let sizes = [&vec![1; leading], &updates.sizes[1..]].concat();
    let mut spans: Vec<_> = sizes.iter().map(|&size| Span::contiguous(0, size)).collect();
    for number in 0..updates.sizes[0] as i64 {
        for (&dim, index) in op.dimension_map(ir).iter().zip(indices.at(&[number])?.lanes()?) {
            spans[dim as usize].offset = indices.element.signed(index);
        }
        let update = updates.at(&[number])?;
        let slice = result.slice(&spans)?.select_dims(leading..result.rank());
        for_each_index(&update.sizes, |at| {
            slice.store(at, call_body(m, op.0, &[update.load(at)?, slice.load(at)?])?)
        })?;
    }
    Ok(result)
}

fn sort(m: &mut Machine, op: tm_tensor::Sort) -> Result<Vec<Data>> {
    let results = copies(m, op.outputs(m.ir))?;
    let dim = op.dimension(m.ir) as usize;
    let views: Vec<_> = results.iter().map(|result| with_last(result, dim)).collect();
    views.iter().try_for_each(|view| check_same(&view.sizes, &views[0].sizes))?;
    let order = Order::of(m, op.0, &views);
    for_each_index(all_but_last(&views[0]), |row| {
        let columns = views.iter().map(|view| view.at(row)?.lanes()).collect::<Result<Vec<_>>>()?;
        let entry = |at: usize| columns.iter().map(|column| column[at]).collect();
        let entries: Vec<Vec<u64>> = (0..columns[0].len()).map(entry).collect();
        store_row(&views, row, &merge_sort(&entries, &mut |a, b| order.precedes(m, a, b))?)
    })?;
    Ok(results.into_iter().map(Data::from).collect())
}

fn topk(m: &mut Machine, op: tm_tensor::Topk) -> Result<Vec<Data>> {
    let (inputs, results) = (copies(m, op.inputs(m.ir))?, copies(m, op.outputs(m.ir))?);
    let dim = op.dimension(m.ir) as usize;
    let [inputs, best] = [&inputs, &results]
        .map(|all| all.iter().map(|view| with_last(view, dim)).collect::<Vec<_>>());
    check_same(all_but_last(&inputs[0]), all_but_last(&best[0]))?;
    check_same(&inputs[0].sizes, &inputs[inputs.len() - 1].sizes)?;
    check_same(&best[0].sizes, &best[1].sizes)?;
    let order = Order::of(m, op.0, &best);
    for_each_index(all_but_last(&best[0]), |row| {
        let mut entries = Vec::new();
        for views in [&best, &inputs] {
            for (position, value) in (0..).zip(views[0].at(row)?.lanes()?) {
                let index = views
                    .get(1)
                    .map_or(Ok(position as u64), |view| view.at(row)?.load(&[position]))?;
                entries.push(vec![value, index]);
            }
        }
        entries.sort_by_key(|entry| entry[1] as i32);
        let sorted = merge_sort(&entries, &mut |a, b| order.precedes(m, &a[..1], &b[..1]))?;
        store_row(&best, row, &sorted[..best[0].at(row)?.len()])
    })?;
    Ok(results.into_iter().map(Data::from).collect())
}

fn store_row(views: &[View], row: &[i64], entries: &[&[u64]]) -> Result<()> {
    for (column, view) in views.iter().enumerate() {
        let line = view.at(row)?;
        (0..).zip(entries).try_for_each(|(at, entry)| line.store(&[at], entry[column]))?;
    }
    Ok(())
}

enum Order {
    ByKey(KeyOrder, Element),
    ByBody(Op),
}

impl Order {
    fn of(m: &Machine, op: Op, views: &[View]) -> Self {
        KeyOrder::of(m.ir, op)
            .map_or(Self::ByBody(op), |key| Self::ByKey(key, views[key.operand].element))
    }

    /// Whether `a` must come before `b`. Each has an element of every operand.
    fn precedes(&self, m: &mut Machine, a: &[u64], b: &[u64]) -> Result<bool> {
        let (key, element) = match *self {
            Self::ByKey(key, element) => (key, element),
            Self::ByBody(op) => {
                let mut holds = |a: &[u64], b: &[u64]| {
                    let pairs: Vec<_> = a.iter().zip(b).flat_map(|(&a, &b)| [a, b]).collect();
                    call_body(m, op, &pairs).map(|bit| bit != 0)
                };
                return Ok(holds(a, b)? && !holds(b, a)?);
            }
        };
        let [a, b] =
            if key.is_descending { [b, a] } else { [a, b] }.map(|entry| entry[key.operand]);
        if element.is_float() {
            let (a, b) = (element.decode(a), element.decode(b));
            return Ok(a < b || (b.is_nan() && !a.is_nan()));
        }
        Ok(if key.is_unsigned { a < b } else { element.signed(a) < element.signed(b) })
    }
}

/// The standard library's sort may panic if the order contradicts itself, and cannot fail.
fn merge_sort<'e>(
    entries: &'e [Vec<u64>],
    precedes: &mut impl FnMut(&[u64], &[u64]) -> Result<bool>,
) -> Result<Vec<&'e [u64]>> {
    if entries.len() < 2 {
        return Ok(entries.iter().map(Vec::as_slice).collect());
    }
    let (left, right) = entries.split_at(entries.len() / 2);
    let (left, right) = (merge_sort(left, precedes)?, merge_sort(right, precedes)?);
    let (mut merged, mut taken) = (Vec::with_capacity(entries.len()), 0);
    for entry in left {
        while taken < right.len() && precedes(right[taken], entry)? {
            merged.push(right[taken]);
            taken += 1;
        }
        merged.push(entry);
    }
    merged.extend(&right[taken..]);
    Ok(merged)
}
