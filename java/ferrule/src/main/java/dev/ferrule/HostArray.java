package dev.ferrule;

import java.nio.ByteBuffer;
import java.util.Objects;

/** A range of a primitive array. */
final class HostArray extends HostData {
  HostArray(Object array, int arrayLength, DataType type, int offset, long length) {
    super(type, length, array, offset);
    Objects.checkFromIndexSize(offset, length, arrayLength);
  }

  @Override
  void copyRun(boolean write, long index, int count, ByteBuffer packed) {
    int first = (int) (arrayOffset + index);
    if (!(array instanceof boolean[] flags)) {
      HostBuffer.move(write, HostBuffer.wrap(Objects.requireNonNull(array)), first, count, packed);
    } else if (write) {
      for (int i = 0; i < count; i++) {
        flags[first + i] = packed.get(i) != 0;
      }
    } else {
      for (int i = 0; i < count; i++) {
        packed.put(i, (byte) (flags[first + i] ? 1 : 0));
      }
    }
  }
}
