package dev.ferrule.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.List;

/** Handwritten digits of 8 by 8 pixels. {@code digits.txt} gives their source and licence. */
final class DigitImages {
  static final int PIXELS = 64;
  static final int CLASSES = 10;
  private static final int TRAINING_ROWS = 1347;

  /** One row for each image, from 0 to 1. */
  final double[][] pixels;

  final int[] labels;

  private DigitImages(List<int[]> rows) {
    pixels =
        rows.stream()
            .map(row -> Arrays.stream(row, 0, PIXELS).mapToDouble(count -> count / 16.0).toArray())
            .toArray(double[][]::new);
    labels = rows.stream().mapToInt(row -> row[PIXELS]).toArray();
  }

  static DigitImages training() {
    return new DigitImages(read().subList(0, TRAINING_ROWS));
  }

  static DigitImages heldOut() {
    List<int[]> rows = read();
    return new DigitImages(rows.subList(TRAINING_ROWS, rows.size()));
  }

  int count() {
    return labels.length;
  }

  int countCorrect(int[] guesses) {
    int correct = 0;
    for (int i = 0; i < labels.length; i++) {
      correct += guesses[i] == labels[i] ? 1 : 0;
    }
    return correct;
  }

  private static List<int[]> read() {
    try (InputStream file = DigitImages.class.getResourceAsStream("digits.csv")) {
      return new String(file.readAllBytes(), UTF_8)
          .lines()
          .map(line -> Arrays.stream(line.split(",")).mapToInt(Integer::parseInt).toArray())
          .toList();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
