//! A kernel made from one expression. It is compiled when first used, for each mix of types and layouts.

use super::launch::Call;
use super::{Argument, Geometry, Kernel, Module, backend};
use crate::Result;
use crate::array::View;
use crate::backend::Grid;
use crate::element::DataType;
use crate::stream::{Sink, Stream};
use parking_lot::Mutex;
use smallvec::SmallVec;

/// As in `elementwise.cuh`.
const THREADS: u64 = 256;
const NARROW_SHARE: u64 = 8;

/// An expression over named inputs, for one GPU.
pub struct Elementwise {
    stream: &'static Stream,
    expression: Expression,
    compiled: Mutex<Vec<(Form, std::sync::Arc<Kernel>)>>,
}

pub(crate) struct Expression {
    text: String,
    names: Vec<String>,
}

/// What a compiled kernel is particular to.
#[derive(PartialEq)]
pub(crate) struct Form {
    pub output: DataType,
    /// Each input's type, and whether it is an array.
    pub inputs: SmallVec<[(DataType, bool); 8]>,
    /// The elements that a thread moves in one access, or 0 if the operands have gaps.
    pub width: u64,
}

impl Elementwise {
    /// # Safety
    /// The expression must touch no memory.
    pub unsafe fn new(stream: &'static Stream, expression: &str, names: &[String]) -> Result<Self> {
        let expression = Expression::new(expression, names)?;
        backend(stream.device()).map(|_| Self { stream, expression, compiled: Mutex::default() })
    }

    /// Queues the expression's value, for each element, into `output`. The inputs are scalars, or views of the
    /// output's shape that either are the output or do not overlap it.
    pub fn apply(&self, sink: Sink<'_>, output: View<'_>, inputs: &[Argument<'_>]) -> Result<()> {
        let form = self.check(output, inputs)?;
        let upright = |grid: Grid| if output.grid.runs_down() { grid } else { grid.transposed() };
        let arrays = inputs
            .iter()
            .filter_map(|input| if let Argument::Array(view, _) = input { Some(view) } else { None });
        let grids = || arrays.clone().chain([&output]).map(|view| upright(view.grid));
        let (count, packed) = (output.grid.len(), grids().all(|grid| grid.is_packed()));
        let width = grids().map(|grid| 16 / grid.dtype.size()).max().unwrap_or(1).min(8);
        let aligned =
            packed && grids().all(|grid| grid.address.is_multiple_of((width * grid.dtype.size()).min(16)));
        let kernel = self.kernel(Form { width: if aligned { width } else { packed.into() }, ..form })?;

        let blocks = count.div_ceil(THREADS * if aligned { width } else { NARROW_SHARE });
        let mut call =
            Call::new(&kernel, Geometry { grid: [blocks, 1, 1], block: [THREADS, 1, 1], shared_bytes: 0 });
        let words = |view: &View<'_>| {
            let grid = upright(view.grid);
            [grid.address, grid.row_stride as u64, grid.column_stride as u64]
        };
        call.push(&[upright(output.grid).rows], &[]);
        call.push(&[count], &[]);
        call.push(&words(&output), &[output.write()]);
        for input in inputs {
            match input {
                Argument::Array(view, _) => call.push(&words(view), &[view.read()]),
                Argument::Scalar(_, bits) => call.push(&[*bits], &[]),
                _ => unreachable!("the check refused it"),
            }
        }
        call.submit(sink)
    }

    fn check(&self, output: View<'_>, inputs: &[Argument<'_>]) -> Result<Form> {
        let (names, given) = (&self.expression.names, inputs.len());
        ensure!(given == names.len(), Argument, "the inputs are {names:?}, but {given} were given");
        output.check_writable("the output")?;
        let kind = |(name, input): (&String, &Argument<'_>)| match *input {
            Argument::Scalar(dtype, _) => Ok((dtype, false)),
            Argument::Array(view, _) => {
                let same_shape =
                    (view.grid.rows, view.grid.columns) == (output.grid.rows, output.grid.columns);
                ensure!(same_shape, Argument, "{name} is {view}, but the output is {output}");
                ensure!(
                    view.grid == output.grid || !view.overlaps(&output),
                    Argument,
                    "the output overlaps the input {name}"
                );
                Ok((view.dtype(), true))
            }
            _ => Err(error!(Argument, "{name} is neither an array, a view nor a number")),
        };
        Ok(Form {
            output: output.dtype(),
            inputs: names.iter().zip(inputs).map(kind).collect::<Result<_>>()?,
            width: 1,
        })
    }

    fn kernel(&self, form: Form) -> Result<std::sync::Arc<Kernel>> {
        if let Some((_, kernel)) = self.compiled.lock().iter().find(|(known, _)| *known == form) {
            return Ok(kernel.clone());
        }
        // SAFETY: the frame keeps to its operands, and whoever made this vouched for the expression.
        let module = unsafe { Module::compile(self.stream, &self.expression.source(&form), &[]) }?;
        let kernel = std::sync::Arc::new(module.kernel("ferrule_elementwise")?);
        self.compiled.lock().push((form, kernel.clone()));
        Ok(kernel)
    }
}

impl Expression {
    pub fn new(text: &str, names: &[String]) -> Result<Self> {
        let names: Vec<_> = names.iter().map(|name| name.trim().to_owned()).collect();
        for (index, name) in names.iter().enumerate() {
            let word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            let identifier = word && name.starts_with(|first: char| !first.is_ascii_digit());
            ensure!(identifier, Argument, "the input's name {name:?} is not a C identifier");
            ensure!(!names[..index].contains(name), Argument, "two inputs are named {name}");
        }
        let text = text.trim().trim_end_matches(';');
        ensure!(!text.is_empty(), Argument, "the expression is empty");
        Ok(Self { text: text.into(), names })
    }

    pub fn source(&self, form: &Form) -> String {
        let (mut named, mut parameters, mut loads) = (Vec::new(), String::new(), String::new());
        for (index, (name, &(dtype, is_array))) in self.names.iter().zip(&form.inputs).enumerate() {
            let (stored, computed) = c_types(dtype);
            named.push(format!("const {computed} {name}"));
            parameters +=
                &format!(", ferrule::{}<{stored}> in{index}", if is_array { "Array" } else { "Scalar" });
            loads += &format!(", in{index}.load(share)");
        }
        let (frame, named, (stored, computed)) =
            (include_str!("elementwise.cuh"), named.join(", "), c_types(form.output));
        let (width, text) = (form.width, &self.text);
        // The expression has a function and lines of its own, so it sees only its inputs and errors point into it.
        format!(
            "namespace ferrule {{ constexpr int WIDTH = {width}; }}\n{frame}\n\
             struct ferrule_expression {{ __device__ __forceinline__ {computed} operator()({named}) const {{ return (\n\
             #line 1 \"expression\"\n{text}\n); }} }};\n\
             extern \"C\" __global__ void __launch_bounds__({THREADS})\n\
             ferrule_elementwise(long long rows, long long count, ferrule::Array<{stored}> output{parameters}) {{\n\
             ferrule::Share share(rows, count);\n\
             ferrule::map(share, output, ferrule_expression(){loads});\n}}\n"
        )
    }
}

/// How an element is stored, and what the expression sees.
fn c_types(dtype: DataType) -> (&'static str, &'static str) {
    let plain = |name| (name, name);
    match dtype {
        DataType::Bool => ("ferrule::boolean", "bool"),
        DataType::Int8 => plain("signed char"),
        DataType::Uint8 => plain("unsigned char"),
        DataType::Int16 => plain("short"),
        DataType::Int32 => plain("int"),
        DataType::Int64 => plain("long long"),
        DataType::Float16 => ("ferrule::half", "float"),
        DataType::Bfloat16 => ("ferrule::bfloat", "float"),
        DataType::Float32 => plain("float"),
        DataType::Float64 => plain("double"),
    }
}
