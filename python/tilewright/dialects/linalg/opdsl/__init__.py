"""OpDSL: structured ops that are defined by a formula. `lang` is the language."""
