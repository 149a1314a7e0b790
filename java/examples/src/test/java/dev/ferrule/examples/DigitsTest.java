package dev.ferrule.examples;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

/** The expected counts are those of scikit-learn 1.9.1 on the same split. */
class DigitsTest {
  private final DigitImages known = DigitImages.training();
  private final DigitImages unknown = DigitImages.heldOut();

  @Test
  void nearestNeighbourAgreesWithScikitLearn() {
    assertEquals(450, unknown.count());
    assertEquals(433, unknown.countCorrect(new Digits().nearestNeighbour(known, unknown)));
  }

  @Test
  void ridgeAgreesWithScikitLearn() {
    assertEquals(394, unknown.countCorrect(new Digits().ridge(known, unknown)));
  }
}
