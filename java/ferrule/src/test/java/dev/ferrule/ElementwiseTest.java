package dev.ferrule;

import static dev.ferrule.DataType.FLOAT32;
import static dev.ferrule.DataType.FLOAT64;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class ElementwiseTest extends GpuFixture {
  @Test
  void anyLengthAndAlignmentIsRightInPlaceAndTouchesOnlyItsSlice() {
    ElementwiseKernel axpy = closing(kernels.elementwise("a * x + y", "a", "x", "y"));
    for (int length : new int[] {0, 1, 3, 4, 1023, 1025, 100_003}) {
      for (int offset : new int[] {0, 1, 4}) {
        float[] x = randomFloats(length);
        float[] y = randomFloats(length + 8);
        CudaArray all = scope.upload(y);
        axpy.apply(all.slice(offset, length), 2f, scope.upload(x), all.slice(offset, length));
        for (int i = 0; i < length; i++) {
          y[offset + i] += 2 * x[i];
        }
        assertArrayEquals(y, all.toFloatArray());
      }
    }
  }

  @Test
  void viewsMayBeOnTheHeapOrReversed() {
    float[] output = new float[3];
    VectorView input = VectorView.ofHeap(new float[] {1, 2, 3});
    VectorView reversed = scope.upload(new float[] {10, 20, 30}).vector().reversed();
    try (ElementwiseKernel sum = kernels.elementwise("a + b", "a", "b")) {
      sum.apply(VectorView.ofHeap(output), input, reversed);
    }
    assertArrayEquals(new float[] {31, 22, 13}, output);
  }

  @Test
  void viewsMayHaveAnyLayouts() {
    ElementwiseKernel difference = closing(kernels.elementwise("a - b", "a", "b"));
    for (int form = 0; form < 8; form++) {
      var a = new PaddedMatrix(scope, FLOAT32, 37, 71, (form & 1) != 0, random);
      var b = new PaddedMatrix(scope, FLOAT64, 37, 71, (form & 2) != 0, random);
      var c = new PaddedMatrix(scope, FLOAT64, 37, 71, (form & 4) != 0, random);
      difference.apply(c.view, a.view, b.view);
      difference.apply(c.view.column(3), a.view.column(3), 1.0);
      c.assertHolds((i, j) -> a.at(i, j) - (j == 3 ? 1 : b.at(i, j)), 0);
    }
  }

  @ParameterizedTest
  @EnumSource(DataType.class)
  void everyTypeIsReadAndWritten(DataType type) {
    int[] values = random.ints(1001, 0, type == DataType.BOOL ? 2 : 100).toArray();
    CudaArray typed = scope.uninitialized(type, values.length);
    CudaArray back = scope.uninitialized(DataType.INT32, values.length);
    ElementwiseKernel choose = closing(kernels.elementwise("keep ? x : 0", "x", "keep"));
    choose.apply(typed, scope.upload(values), true);
    assertArrayEquals(values, scope.add(typed.cast(DataType.INT32)).toIntArray());
    choose.apply(back, typed, true);
    assertArrayEquals(values, back.toIntArray());
  }

  @Test
  void theSameFormIsCompiledOnce() {
    ElementwiseKernel square = closing(kernels.elementwise("x * x", "x"));
    CudaArray x = scope.upload(new float[] {2});
    square.apply(x, x);
    CudaCompiler.Stats before = CudaCompiler.stats();
    square.apply(x, x);
    assertEquals(before, CudaCompiler.stats());
    assertArrayEquals(new float[] {16}, x.toFloatArray());
  }

  @Test
  void whatDoesNotFitIsRefused() {
    ElementwiseKernel copy = closing(kernels.elementwise("x", "x"));
    CudaArray array = scope.zeros(FLOAT32, 4);
    Class<IllegalArgumentException> refused = IllegalArgumentException.class;
    assertRefused(refused, () -> copy.apply(array), "[\"x\"]", "0 were given");
    assertRefused(refused, () -> copy.apply(array, array.slice(0, 3)), "x is 3x1", "4x1");
    assertRefused(refused, () -> copy.apply(array.slice(1, 3), array.slice(0, 3)), "overlaps");
    assertRefused(refused, () -> copy.apply(array, (Object) new byte[4]), "x is neither");
    assertRefused(refused, () -> kernels.elementwise("x", "x) { evil("), "identifier");
    assertRefused(refused, () -> kernels.elementwise("x", "x", "x"), "two inputs");
    assertRefused(
        refused,
        () -> closing(kernels.elementwise("x + z", "x")).apply(array, array),
        "expression(1)",
        "\"z\"");
    CudaArray constant = scope.add(constants.getConstantBuffer(new float[4], FLOAT32));
    assertRefused(
        UnsupportedOperationException.class, () -> copy.apply(constant, array), "read-only");
  }
}
