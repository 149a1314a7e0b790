package dev.ferrule;

import static dev.ferrule.DataType.FLOAT32;
import static dev.ferrule.DataType.FLOAT64;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class GraphTest extends DeviceFixture {
  @ParameterizedTest
  @ValueSource(ints = {5, 600})
  void aReplayGivesWhatTheCallsGiveOnThePresentInput(int n) {
    PinnedBuffer input = scope.pinned(FLOAT32, (long) n * n);
    PinnedBuffer output = scope.pinned(FLOAT64, n);
    Consumer<CudaStream> job =
        stream -> {
          var on = new CudaBlas(stream);
          try (MemoryScope temporaries = new CudaMemoryManager(stream).newScope()) {
            MatrixView x = temporaries.copyOf(input).matrix(n, n);
            MatrixView square = temporaries.zeros(FLOAT32, (long) n * n).matrix(n, n);
            CudaArray sums = temporaries.zeros(FLOAT32, n);
            CudaArray weights =
                temporaries.add(
                    new CudaConstantHandler(stream).getConstantBuffer(new int[n], FLOAT32));
            on.gemm(1, x, x.transpose(), 1, square);
            on.gemv(2, square, x.column(1), 1, sums.vector());
            on.axpy(1, weights.vector(), sums.vector());
            output.copyFrom(temporaries.add(sums.cast(FLOAT64)));
          }
        };
    try (CudaGraph graph = CudaGraph.record(job)) {
      for (int round = 0; round < 3; round++) {
        input.copyFrom(randomFloats(n * n));
        job.accept(device.defaultStream());
        double[] expected = output.toDoubleArray();
        output.fill(Double.NaN);
        graph.replay();
        assertArrayEquals(expected, output.toDoubleArray());
      }
    }
  }

  @Test
  void recordingRunsNothingAndCapturesNoOtherStreamsWork() {
    CudaArray recorded = scope.upload(new float[] {1});
    CudaArray other = scope.upload(new float[] {1});
    Consumer<CudaStream> block =
        stream -> {
          new CudaBlas(stream).scal(2, recorded.vector());
          CompletableFuture.runAsync(() -> blas.scal(3, other.vector())).join();
          assertArrayEquals(new float[] {3}, other.toFloatArray());
        };
    try (CudaGraph graph = CudaGraph.record(block)) {
      assertArrayEquals(new float[] {1}, recorded.toFloatArray());
      graph.replay();
      graph.replay();
    }
    assertArrayEquals(new float[] {4}, recorded.toFloatArray());
    assertArrayEquals(new float[] {3}, other.toFloatArray());
  }

  @Test
  void aCallThatCannotBeRecordedThrowsAtOnceAndTheRecordingGoesOn() {
    CudaArray x = scope.upload(new float[] {1, 2});
    Consumer<CudaStream> block =
        stream -> {
          var on = new CudaBlas(stream);
          on.scal(2, x.vector());
          List<Executable> calls =
              List.of(
                  () -> on.dot(x.vector(), x.vector()),
                  () -> x.copyTo(new float[2], stream),
                  () -> new CudaMemoryManager(stream).upload(new float[2]),
                  stream::synchronize,
                  stream::record,
                  stream::whenDone);
          calls.forEach(call -> assertRefused(IllegalStateException.class, call, "cannot record"));
          assertThrows(
              IllegalArgumentException.class, () -> on.axpy(1, x.slice(0, 1).vector(), x.vector()));
          on.scal(5, x.vector());
        };
    try (CudaGraph graph = CudaGraph.record(block)) {
      graph.replay();
    }
    assertArrayEquals(new float[] {10, 20}, x.toFloatArray());
  }

  @Test
  void aCopyBetweenAnOlderArrayAndOneMadeInTheBlockIsRecorded() {
    CudaArray input = scope.upload(new float[] {1, 2});
    CudaArray whole = scope.zeros(FLOAT32, 2);
    CudaArray viewed = scope.zeros(FLOAT32, 2);
    Consumer<CudaStream> block =
        stream -> {
          try (MemoryScope temporaries = new CudaMemoryManager(stream).newScope()) {
            PinnedBuffer pinned = temporaries.pinned(FLOAT32, 2);
            pinned.copyFrom(input);
            CudaArray scaled = temporaries.copyOf(pinned);
            new CudaBlas(stream).scal(10, scaled.vector());
            scaled.copyTo(whole);
            viewed.vector().copyFrom(scaled.vector());
            assertThrows(IllegalStateException.class, scaled::synchronize);
          }
        };
    try (CudaGraph graph = CudaGraph.record(block)) {
      input.copyFrom(new float[] {3, 4});
      graph.replay();
      assertArrayEquals(new float[] {30, 40}, whole.toFloatArray());
      assertArrayEquals(new float[] {30, 40}, viewed.toFloatArray());
    }
  }

  @Test
  void memoryThatAGraphUsesCannotBeReleased() {
    CudaArray array = scope.zeros(FLOAT32, 2);
    CudaGraph graph = CudaGraph.record(stream -> array.fill(7, stream));
    assertThrows(IllegalStateException.class, array::releaseRawAddress);
    graph.close();
    memory.freeRawAddress(array.releaseRawAddress());
  }

  @Test
  void aGraphKeepsClosedArraysUntilItIsClosed() {
    CudaArray out = scope.zeros(FLOAT32, 1);
    long before = memory.stats().liveBytes();
    CudaArray source = memory.upload(new float[] {7});
    CudaGraph graph = CudaGraph.record(stream -> out.copyFrom(source, stream));
    source.close();
    memory.zeros(FLOAT32, 1).close();
    memory.trim();
    assertEquals(before + 4, memory.stats().liveBytes());
    keepBusy(device.defaultStream(), 20);
    graph.replay();
    graph.close();
    assertEquals(before, memory.stats().liveBytes());
    memory.zeros(FLOAT32, 1).close();
    assertArrayEquals(new float[] {7}, out.toFloatArray());
    assertRefused(IllegalStateException.class, graph::replay, "graph is closed");
  }

  @Test
  void aBlockThatThrowsKeepsNothingAndItsStreamIsClosedButItsArraysLiveOn() {
    var leaked = new AtomicReference<CudaArray>();
    Consumer<CudaStream> block =
        stream -> {
          new CudaMemoryManager(stream).zeros(FLOAT32, 100).close();
          leaked.set(scope.add(new CudaMemoryManager(stream).zeros(FLOAT32, 1)));
          throw new ArithmeticException();
        };
    assertThrows(ArithmeticException.class, () -> CudaGraph.record(block));
    assertRefused(IllegalStateException.class, leaked.get().stream()::synchronize, "closed");
    leaked.get().fill(3);
    assertArrayEquals(new float[] {3}, leaked.get().toFloatArray());
  }

  @Test
  void aReplayIsOrderedAgainstOtherStreams() {
    CudaArray source = scope.zeros(FLOAT32, 1);
    CudaArray out = scope.zeros(FLOAT32, 1);
    try (CudaGraph graph = CudaGraph.record(stream -> out.copyFrom(source, stream));
        CudaStream writer = device.newStream();
        CudaStream player = device.newStream()) {
      keepBusy(writer, 40);
      source.fill(1, writer);
      graph.replay(player);
      source.fill(2);
      assertArrayEquals(new float[] {1}, out.toFloatArray());
    }
  }

  @Test
  void graphsNestAndMayBeEmpty() {
    CudaArray x = scope.upload(new float[] {1});
    CudaGraph doubling = CudaGraph.record(stream -> new CudaBlas(stream).scal(2, x.vector()));
    try (CudaGraph nothing = CudaGraph.record(stream -> {});
        CudaGraph outer =
            CudaGraph.record(
                stream ->
                    List.of(doubling, nothing, doubling).forEach(inner -> inner.replay(stream)))) {
      doubling.close();
      nothing.replay();
      outer.replay();
    }
    assertArrayEquals(new float[] {4}, x.toFloatArray());
  }

  @Test
  void threadsRecordAndReplayTogetherWhileOthersTrim() throws Exception {
    CudaArray total = scope.zeros(FLOAT32, 1);
    CudaArray one = scope.upload(new float[] {1});
    inParallel(
        6,
        thread -> {
          for (int round = 0; round < 10; round++) {
            try (CudaStream own = device.newStream();
                CudaGraph graph =
                    CudaGraph.record(
                        stream -> new CudaBlas(stream).axpy(1, one.vector(), total.vector()))) {
              graph.replay(own);
              new CudaBlas(own).axpy(1, one.vector(), total.vector());
            }
            if (thread == 0) {
              memory.trim();
            }
          }
        });
    assertArrayEquals(new float[] {120}, total.toFloatArray());
  }
}
