package dev.ferrule;

import java.util.List;

/**
 * The settings of {@link CudaOps#adam}, with the meanings that they have in PyTorch's AdamW.
 *
 * @param learningRate the size of a step
 * @param beta1 how much of the gradient's running mean a step keeps
 * @param beta2 the same for its square
 * @param epsilon what is added to the root of that
 * @param weightDecay how much of each weight a step removes, over the learning rate
 */
public record Adam(
    double learningRate, double beta1, double beta2, double epsilon, double weightDecay) {
  /**
   * Checks the settings.
   *
   * @throws IllegalArgumentException if one is negative or not finite, or a beta is 1 or more
   */
  public Adam {
    double least = Math.min(Math.min(beta1, beta2), Math.min(epsilon, weightDecay));
    if (!(Math.min(least, learningRate) >= 0
        && Math.max(beta1, beta2) < 1
        && Double.isFinite(learningRate + epsilon + weightDecay))) {
      throw new IllegalArgumentException(
          "Adam: the settings must be finite and not negative, and the betas under 1, not "
              + List.of(learningRate, beta1, beta2, epsilon, weightDecay));
    }
  }

  /** Takes the usual betas of 0.9 and 0.999, an epsilon of 1e-8, and no decay. */
  public Adam(double learningRate) {
    this(learningRate, 0.9, 0.999, 1e-8, 0);
  }
}
