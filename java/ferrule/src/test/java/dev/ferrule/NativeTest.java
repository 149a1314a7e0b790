package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.invoke.MethodType;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import org.junit.jupiter.api.Test;

class NativeTest extends DeviceFixture {
  @Test
  void javaDeclaresExactlyWhatRustRegisters() {
    var declared =
        Arrays.stream(Native.class.getDeclaredMethods())
            .filter(method -> Modifier.isNative(method.getModifiers()))
            .map(
                m ->
                    m.getName()
                        + MethodType.methodType(m.getReturnType(), m.getParameterTypes())
                            .descriptorString());
    assertEquals(Arrays.stream(Native.signatures()).sorted().toList(), declared.sorted().toList());
  }

  @Test
  void bothSidesAgreeOnEachTypesNameAndSize() {
    for (DataType type : DataType.values()) {
      assertRefused(
          IllegalArgumentException.class,
          () -> memory.uninitialized(type, Long.MAX_VALUE),
          " of " + type + " ");
      long before = memory.stats().liveBytes();
      scope.uninitialized(type, 3);
      assertEquals(3L * type.bytes(), memory.stats().liveBytes() - before);
    }
  }

  @Test
  void aClosedHandleNeverNamesTheNextArrayInItsSlot() {
    CudaArray old = memory.uninitialized(DataType.INT8, 1);
    old.close();
    CudaArray next = scope.uninitialized(DataType.INT8, 1);
    assertEquals((int) old.handle, (int) next.handle);
    assertFalse(Native.close(old.handle));
    assertTrue(Native.isOpen(next.handle));
  }

  @Test
  void inventedHandlesAreRefused() {
    for (long handle : new long[] {0, -1, 1, Long.MAX_VALUE, Long.MIN_VALUE, 12345L << 40}) {
      assertFalse(Native.close(handle));
      assertRefused(IllegalStateException.class, () -> Native.release(handle), "closed");
    }
  }
}
