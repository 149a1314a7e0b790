//! NVRTC needs no GPU. `./dev test` fetches it and names its folder.

use crate::element::DataType;
use crate::kernel::{Expression, Form};
use crate::runtime::Runtime;

fn compile(expression: &str, form: &Form) -> crate::Result<usize> {
    let names =
        (0..form.inputs.len()).map(|index| ["share", "rows", "WIDTH"][index].to_owned()).collect::<Vec<_>>();
    let source = Expression::new(expression, &names)?.source(form);
    Ok(Runtime::get().compiler().compile(12, 90, &source, &[])?.len())
}

#[test]
fn an_expression_compiles_for_every_type_and_width_whatever_its_inputs_are_called() {
    for (index, output) in DataType::ALL.into_iter().enumerate() {
        let inputs = [(output, true), (DataType::ALL[(index + 3) % 10], true), (DataType::Float32, false)];
        let form = Form { output, inputs: inputs.into_iter().collect(), width: [0, 1, 2, 4, 8][index % 5] };
        assert!(compile("share * rows + WIDTH // a comment", &form).unwrap() > 1000);
    }
    assert!(
        compile("1;", &Form { output: DataType::Float16, inputs: Default::default(), width: 8 }).unwrap()
            > 1000
    );
}

#[test]
fn an_error_points_into_the_expression() {
    let form = Form { output: DataType::Float32, inputs: Default::default(), width: 4 };
    let error = compile("1 +\n count", &form).unwrap_err().to_string();
    assert!(error.contains("expression(2): error: identifier \"count\" is undefined"), "{error}");
}
