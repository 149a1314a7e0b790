//! The operations beside BLAS. Where an input may be a number, a null view stands for it.

use crate::arguments::Bits;
use ferrule_core::Result;
use ferrule_core::array::Operand;
use ferrule_core::blas::product::Activation;
use ferrule_core::ops::{self, Adam, Formula, Input, Reduction, RowFunction};
use ferrule_core::stream::Sink;

type Maybe<'a> = Option<Operand<'a>>;

fn either<'a>(view: &'a Maybe<'a>, value: f64) -> Input<'a> {
    view.as_ref().map_or(Input::Value(value), Input::Elements)
}

fn arithmetic(
    sink: Sink<'_>,
    formula: Formula,
    [x, y]: [Maybe<'_>; 2],
    number: f64,
    output: Operand<'_>,
) -> Result<()> {
    ops::map(sink, formula, Activation::None, [either(&x, number), either(&y, number)], &output)
}

natives! {
    fn add(sink: Sink<'_>, x: Maybe<'_>, y: Maybe<'_>, number: f64, output: Operand<'_>) -> () {
        arithmetic(sink, Formula::Add, [x, y], number, output)
    }

    fn subtract(sink: Sink<'_>, x: Maybe<'_>, y: Maybe<'_>, number: f64, output: Operand<'_>) -> () {
        arithmetic(sink, Formula::Subtract, [x, y], number, output)
    }

    fn multiply(sink: Sink<'_>, x: Maybe<'_>, y: Maybe<'_>, number: f64, output: Operand<'_>) -> () {
        arithmetic(sink, Formula::Multiply, [x, y], number, output)
    }

    fn divide(sink: Sink<'_>, x: Maybe<'_>, y: Maybe<'_>, number: f64, output: Operand<'_>) -> () {
        arithmetic(sink, Formula::Divide, [x, y], number, output)
    }

    fn maximum(sink: Sink<'_>, x: Maybe<'_>, y: Maybe<'_>, number: f64, output: Operand<'_>) -> () {
        arithmetic(sink, Formula::Maximum, [x, y], number, output)
    }

    fn minimum(sink: Sink<'_>, x: Maybe<'_>, y: Maybe<'_>, number: f64, output: Operand<'_>) -> () {
        arithmetic(sink, Formula::Minimum, [x, y], number, output)
    }

    fn activate(sink: Sink<'_>, activation: Activation, x: Operand<'_>, output: Operand<'_>) -> () {
        ops::map(sink, Formula::Activate, activation, [Input::Elements(&x), Input::Value(-0.0)], &output)
    }

    fn activationGradient(
        sink: Sink<'_>, activation: Activation, x: Operand<'_>, above: Operand<'_>, output: Operand<'_>
    ) -> () {
        ops::map(sink, Formula::Gradient, activation, [&x, &above].map(Input::Elements), &output)
    }

    fn fillUniform(sink: Sink<'_>, seed: Bits, low: f64, high: f64, output: Operand<'_>) -> () {
        ops::random(sink, Formula::Uniform, seed.0, [low, high], &output)
    }

    fn fillNormal(sink: Sink<'_>, seed: Bits, mean: f64, deviation: f64, output: Operand<'_>) -> () {
        ops::random(sink, Formula::Normal, seed.0, [mean, deviation], &output)
    }

    fn adam(
        sink: Sink<'_>, learning_rate: f64, beta1: f64, beta2: f64, epsilon: f64, weight_decay: f64,
        step: Maybe<'_>, step_value: f64, weights: Operand<'_>, gradient: Operand<'_>,
        mean: Operand<'_>, square: Operand<'_>
    ) -> () {
        let settings = Adam { learning_rate, betas: [beta1, beta2], epsilon, weight_decay };
        ops::adam(sink, settings, either(&step, step_value), [&weights, &gradient, &mean, &square])
    }

    fn sumOfEachRow(sink: Sink<'_>, input: Operand<'_>, output: Operand<'_>) -> () {
        ops::reduce(sink, Reduction::Sum, &input, &output)
    }

    fn sumOfEachColumn(sink: Sink<'_>, input: Operand<'_>, output: Operand<'_>) -> () {
        ops::reduce(sink, Reduction::Sum, &input.transposed(), &output)
    }

    fn meanOfEachRow(sink: Sink<'_>, input: Operand<'_>, output: Operand<'_>) -> () {
        ops::reduce(sink, Reduction::Mean, &input, &output)
    }

    fn meanOfEachColumn(sink: Sink<'_>, input: Operand<'_>, output: Operand<'_>) -> () {
        ops::reduce(sink, Reduction::Mean, &input.transposed(), &output)
    }

    fn maxOfEachRow(sink: Sink<'_>, input: Operand<'_>, output: Operand<'_>) -> () {
        ops::reduce(sink, Reduction::Max, &input, &output)
    }

    fn maxOfEachColumn(sink: Sink<'_>, input: Operand<'_>, output: Operand<'_>) -> () {
        ops::reduce(sink, Reduction::Max, &input.transposed(), &output)
    }

    fn softmax(sink: Sink<'_>, input: Operand<'_>, output: Operand<'_>) -> () {
        ops::rows(sink, RowFunction::Softmax, 0.0, &input, &output)
    }

    fn normalizeRows(sink: Sink<'_>, input: Operand<'_>, output: Operand<'_>) -> () {
        ops::rows(sink, RowFunction::Normalize, 0.0, &input, &output)
    }

    fn standardizeRows(sink: Sink<'_>, input: Operand<'_>, epsilon: f64, output: Operand<'_>) -> () {
        ops::rows(sink, RowFunction::Standardize, epsilon, &input, &output)
    }

    fn crossEntropy(
        sink: Sink<'_>, logits: Operand<'_>, labels: Operand<'_>, losses: Operand<'_>,
        gradient: Maybe<'_>
    ) -> () {
        ops::cross_entropy(sink, [&logits, &labels, &losses], gradient.as_ref())
    }

    fn argmax(sink: Sink<'_>, input: Operand<'_>, indices: Operand<'_>) -> () {
        ops::top(sink, &input, None, &indices)
    }

    fn topK(sink: Sink<'_>, input: Operand<'_>, values: Operand<'_>, indices: Operand<'_>) -> () {
        ops::top(sink, &input, Some(&values), &indices)
    }

    fn gatherRows(sink: Sink<'_>, source: Operand<'_>, indices: Operand<'_>, output: Operand<'_>) -> () {
        ops::gather(sink, &source, &indices, &output)
    }
}
