//! The operations beside BLAS. Where an input may be a number, a null view stands for it.

use crate::arguments::Bits;
use ferrule_core::array::Operand;
use ferrule_core::blas::product::Activation;
use ferrule_core::ops::{self, Adam, Formula, Input, Reduction, RowFunction};
use ferrule_core::stream::Sink;

fn either<'a>(view: &'a Option<Operand<'a>>, value: f64) -> Input<'a> {
    view.as_ref().map_or(Input::Value(value), Input::Elements)
}

natives! {
    fn arithmetic(
        sink: Sink<'_>, function: Formula, x: Option<Operand<'_>>, x_value: f64, y: Option<Operand<'_>>,
        y_value: f64, output: Operand<'_>
    ) -> () {
        ops::map(sink, function, Activation::None, [either(&x, x_value), either(&y, y_value)], &output)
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
        step: Option<Operand<'_>>, step_value: f64, weights: Operand<'_>, gradient: Operand<'_>,
        mean: Operand<'_>, square: Operand<'_>
    ) -> () {
        let settings = Adam { learning_rate, betas: [beta1, beta2], epsilon, weight_decay };
        ops::adam(sink, settings, either(&step, step_value), [&weights, &gradient, &mean, &square])
    }

    fn reduce(sink: Sink<'_>, reduction: Reduction, input: Operand<'_>, output: Operand<'_>) -> () {
        ops::reduce(sink, reduction, &input, &output)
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
        gradient: Option<Operand<'_>>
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
