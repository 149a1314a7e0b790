package dev.ferrule.examples;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ferrule.CudaMemoryManager;
import org.junit.jupiter.api.Test;

class TrainingTest {
  @Test
  void itGets92PercentOfTheHeldOutDigitsAndLeaksNothing() {
    long before = new CudaMemoryManager().stats().liveBytes();
    DigitImages unknown = DigitImages.heldOut();
    int correct = unknown.countCorrect(Training.learn(DigitImages.training(), unknown));
    assertTrue(correct >= 0.92 * unknown.count(), correct + " of " + unknown.count());
    assertEquals(before, new CudaMemoryManager().stats().liveBytes());
  }
}
