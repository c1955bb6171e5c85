//! Recurrent layers. The inputs of all steps meet their weights in one product, before the loop.

use super::elementwise::{elu, hard_sigmoid, softsign};
use super::prelude::*;

pub const OPS: Table = &[
    ("GRU", Many(|b, node| layer(b, node, &GRU))),
    ("LSTM", Many(|b, node| layer(b, node, &LSTM))),
    ("RNN", Many(|b, node| layer(b, node, &RNN))),
];

struct Cell {
    gates: i64,
    /// How many tensors it carries. The first is its output.
    states: usize,
    activations: &'static [&'static str],
    step: Step,
}

/// From the product of one step's inputs, and the states, to the next states.
type Step = fn(&mut Builder, &Direction, &Tensor, &[Tensor]) -> Result<Vec<Tensor>>;

const RNN: Cell = Cell { gates: 1, states: 1, activations: &["tanh"], step: simple_step };
const GRU: Cell = Cell { gates: 3, states: 1, activations: &["sigmoid", "tanh"], step: gru_step };
const LSTM: Cell =
    Cell { gates: 4, states: 2, activations: &["sigmoid", "tanh", "tanh"], step: lstm_step };

type Activation = Box<dyn Fn(Expr) -> Expr>;

/// What the steps of one direction share.
struct Direction<'a> {
    node: &'a Node<'a>,
    hidden: Size,
    /// `[hidden, gates * hidden]`, in as many parts as a step has products.
    weights: Vec<Tensor>,
    /// That of a GRU's last product, which its reset gate may scale.
    inner_bias: Tensor,
    peepholes: Option<Tensor>,
    activations: &'a [Activation],
}

impl Direction<'_> {
    fn gate(&self, b: &mut Builder, all: &Tensor, number: i64) -> Result<Tensor> {
        b.narrow(all, all.axis(-1)?, Span::new(&self.hidden * number, &self.hidden))
    }

    fn gates<const N: usize>(&self, b: &mut Builder, all: &Tensor) -> Result<[Tensor; N]> {
        let gates: Vec<_> =
            (0..N as i64).map(|number| self.gate(b, all, number)).collect::<Result<_>>()?;
        Ok(std::array::from_fn(|number| gates[number].clone()))
    }

    fn activate(&self, number: usize, x: Expr) -> Expr {
        let limit = self.node.attribute("clip").map(|limit| f64::from(limit.f));
        self.activations[number](limit.map_or(x.clone(), |limit| x.clamp(-limit, limit)))
    }
}

/// Those of all directions. Each takes the next of the alphas and betas, if it has such parameters.
fn activations(node: &Node, defaults: &[&str], directions: usize) -> Result<Vec<Activation>> {
    let given = node
        .attribute("activations")
        .map(|it| it.strings.iter().map(|name| String::from_utf8_lossy(name).to_lowercase()));
    let names: Vec<_> = given.map_or_else(
        || defaults.repeat(directions).into_iter().map(str::to_owned).collect(),
        Iterator::collect,
    );
    ensure!(
        names.len() >= defaults.len() * directions,
        "it needs {} activations",
        defaults.len() * directions
    );
    let [mut alphas, mut betas] = ["activation_alpha", "activation_beta"]
        .map(|name| node.attribute(name).into_iter().flat_map(|it| &it.floats));
    let activation = |name: &String| -> Result<Activation> {
        let mut alpha = |default: f64| alphas.next().map_or(default, |&it| it.into());
        let mut beta = |default: f64| betas.next().map_or(default, |&it| it.into());
        let with = |alpha: f64, beta: f64, function: fn(&Expr, f64, f64) -> Expr| {
            Box::new(move |x: Expr| function(&x, alpha, beta))
        };
        Ok(match name.as_str() {
            "relu" => Box::new(|x| x.relu()),
            "tanh" => Box::new(|x| x.tanh()),
            "sigmoid" => Box::new(|x| x.sigmoid()),
            "softsign" => Box::new(|x| softsign(&x)),
            "softplus" => Box::new(|x| x.softplus()),
            "affine" => with(alpha(1.0), beta(0.0), |x, alpha, beta| x * alpha + beta),
            "scaledtanh" => with(alpha(1.0), beta(1.0), |x, alpha, beta| (x * beta).tanh() * alpha),
            "hardsigmoid" => with(alpha(0.2), beta(0.5), hard_sigmoid),
            "leakyrelu" => with(alpha(0.01), 0.0, |x, alpha, _| x.leaky_relu(alpha)),
            "thresholdedrelu" => with(alpha(1.0), 0.0, |x, alpha, _| x.gt(alpha).select(x, 0)),
            "elu" => with(alpha(1.0), 0.0, |x, alpha, _| elu(x, alpha)),
            _ => bail!("the activation `{}` is unknown", name.escape_debug()),
        })
    };
    names.iter().map(activation).collect()
}

fn with_recurrence(
    b: &mut Builder,
    inputs: &Tensor,
    state: &Tensor,
    weights: &Tensor,
) -> Result<Tensor> {
    let product = b.matmul(state, weights)?;
    b.map([inputs, &product], |[input, product]| input + product)
}

fn simple_step(
    b: &mut Builder,
    own: &Direction,
    inputs: &Tensor,
    states: &[Tensor],
) -> Result<Vec<Tensor>> {
    let sums = with_recurrence(b, inputs, &states[0], &own.weights[0])?;
    Ok(vec![b.map([&sums], |[sum]| own.activate(0, sum))?])
}

fn gru_step(
    b: &mut Builder,
    own: &Direction,
    inputs: &Tensor,
    states: &[Tensor],
) -> Result<Vec<Tensor>> {
    let (state, product) = (&states[0], b.matmul(&states[0], &own.weights[0])?);
    let ([update_input, reset_input, new_input], [update, reset]) =
        (own.gates(b, inputs)?, own.gates(b, &product)?);
    let reset =
        b.map([&reset_input, &reset], |[input, product]| own.activate(0, input + product))?;
    let recurrence = match own.weights.get(1) {
        Some(weights) => {
            let kept = b.map([&reset, state], |[reset, state]| reset * state)?;
            with_recurrence(b, &own.inner_bias, &kept, weights)?
        }
        None => {
            let product = own.gate(b, &product, 2)?;
            b.map([&reset, &product, &own.inner_bias], |[reset, product, bias]| {
                reset * (product + bias)
            })?
        }
    };
    let next = b.map(
        [&update_input, &update, &new_input, &recurrence, state],
        |[update_input, update, input, recurrence, state]| {
            let update = own.activate(0, update_input + update);
            (1.0 - &update) * own.activate(1, input + recurrence) + update * state
        },
    )?;
    Ok(vec![next])
}

fn lstm_step(
    b: &mut Builder,
    own: &Direction,
    inputs: &Tensor,
    states: &[Tensor],
) -> Result<Vec<Tensor>> {
    let sums = with_recurrence(b, inputs, &states[0], &own.weights[0])?;
    let [input, output, forget, candidate] = own.gates(b, &sums)?;
    let peepholes = own.peepholes.as_ref().map(|all| own.gates::<3>(b, all)).transpose()?;
    let gate = |sums: &Tensor, number: usize, cell: &Tensor, index: &[Expr]| {
        own.activate(
            0,
            peepholes.iter().fold(sums.at(index), |sum, all| {
                sum + all[number].at(&index[1..]) * cell.at(index)
            }),
        )
    };
    let cell = b.compute(input.shape(), |index| {
        let lets_in = gate(&input, 0, &states[1], index);
        let keeps = if own.node.flag("input_forget") {
            1.0 - &lets_in
        } else {
            gate(&forget, 2, &states[1], index)
        };
        keeps * states[1].at(index) + lets_in * own.activate(1, candidate.at(index))
    })?;
    let hidden = b.compute(input.shape(), |index| {
        gate(&output, 1, &cell, index) * own.activations[2](cell.at(index))
    })?;
    Ok(vec![hidden, cell])
}

fn layer(b: &mut Builder, node: &Node, cell: &Cell) -> Result<Vec<Tensor>> {
    let (dtype, is_batch_first) = (node.input(0)?.dtype(), node.flag("layout"));
    let word = node.word("direction", &["forward", "reverse", "bidirectional"])?;
    let backward: &[bool] =
        if word == "bidirectional" { &[false, true] } else { &[word == "reverse"] };
    let activations = activations(node, cell.activations, backward.len())?;
    let mut results = vec![Vec::new(); 1 + cell.states];
    for (number, &is_backward) in backward.iter().enumerate() {
        let own = run(
            b,
            node,
            cell,
            number as i64,
            is_backward,
            &activations[number * cell.activations.len()..],
        )?;
        results.iter_mut().zip(own).for_each(|(all, result)| all.push(result));
    }
    let join = |(position, directions): (usize, &Vec<Tensor>)| {
        let axis = usize::from(position == 0);
        let joined = b.stack(directions, axis)?;
        let joined = if is_batch_first { b.move_axis(&joined, axis + 1, 0)? } else { joined };
        b.cast(&joined, dtype)
    };
    results.iter().enumerate().map(join).collect()
}

/// One direction: the outputs of all steps, and then the last states.
fn run(
    b: &mut Builder,
    node: &Node,
    cell: &Cell,
    number: i64,
    is_backward: bool,
    activations: &[Activation],
) -> Result<Vec<Tensor>> {
    let (x, layout) = (node.input(0)?, usize::from(node.flag("layout")));
    let (x, wide) = (b.move_axis(x, layout, 0)?, x.dtype().widened());
    let ([steps, batch, _], [_, _, hidden]) = (x.sizes()?, node.input(2)?.sizes()?);
    let width = hidden * cell.gates;
    let own_part = |b: &mut Builder, position: usize, axis: usize, shape: &[Size]| {
        let Some(all) = node.optional(position) else { return b.full(shape, 0, wide) };
        let part = b.pick(all, axis, number)?;
        let part = b.with_shape(&part, shape)?;
        b.cast(&part, wide)
    };
    let biases = own_part(b, 3, 0, &[&width * 2])?;
    let [outer, inner] = [
        b.narrow(&biases, 0, Span::new(0, &width))?,
        b.narrow(&biases, 0, Span::new(&width, &width))?,
    ];
    let (is_gru, early) = (cell.gates == GRU.gates, hidden * 2);
    let bias = b.compute(outer.shape(), |index| {
        let inner =
            if is_gru { index[0].lt(&early).select(inner.at(index), 0) } else { inner.at(index) };
        outer.at(index) + inner
    })?;
    let (weights, x) = (own_part(b, 1, 0, &[width.clone(), x.size(2).clone()])?, b.cast(&x, wide)?);
    let weights = b.transpose_matrices(&weights)?;
    let inputs = with_recurrence(b, &bias, &x, &weights)?;

    let weights = own_part(b, 2, 0, &[width.clone(), hidden.clone()])?;
    let lengths = if is_gru && !node.flag("linear_before_reset") {
        vec![early, hidden.clone()]
    } else {
        vec![width.clone()]
    };
    let parts = super::shapes::split_into(b, &weights, 0, &lengths)?;
    let own = Direction {
        node,
        hidden: hidden.clone(),
        weights: parts.iter().map(|part| b.transpose_matrices(part)).collect::<Result<_>>()?,
        inner_bias: b.narrow(&inner, 0, Span::new(width - hidden, hidden))?,
        peepholes: node.optional(7).map(|_| own_part(b, 7, 0, &[hidden * 3])).transpose()?,
        activations,
    };
    let state = [batch.clone(), hidden.clone()];
    let mut starts = vec![b.blank(&[std::slice::from_ref(steps), &state].concat(), wide)?];
    for position in 5..5 + cell.states {
        starts.push(own_part(b, position, layout, &state)?);
    }
    b.repeat(steps, &starts, |b, trip, carried| {
        let time = if is_backward { steps - 1 - trip } else { trip.clone() };
        let input = b.pick(&inputs, 0, &time)?;
        let mut states = (cell.step)(b, &own, &input, &carried[1..])?;
        let mut output = states[0].clone();
        // A sequence that has ended keeps its state, and gives zeros.
        if let Some(lengths) = node.optional(4) {
            let is_live = |index: &[Expr]| Expr::index(&time).lt(lengths.at(&index[..1]));
            output = b.compute(&state, |index| is_live(index).select(output.at(index), 0))?;
            for (new, old) in states.iter_mut().zip(&carried[1..]) {
                *new =
                    b.compute(&state, |index| is_live(index).select(new.at(index), old.at(index)))?;
            }
        }
        Ok([vec![b.with_picked(&carried[0], 0, time, &output)?], states].concat())
    })
}
