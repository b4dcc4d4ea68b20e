"""The front page: a series of questions, each with a live figure and a thing to try."""

from smootherlab.ui.pages.tour import algorithm_steps, kernel_steps, layout, prior_step, risk_steps
from smootherlab.ui.pages.tour.layout import Step

STEPS = [
    Step(
        "move a label",
        "Move one label. What happens to the fit?",
        "A transformer, trained on many random curves, reads a few points and draws a fit. Nobody "
        "gave it a formula, but we can measure how far each prediction moves when one label does: "
        r"that slope is the **Jacobian**, $J_{ij} = \partial \hat y_i / \partial y_j$.",
        kernel_steps.move_a_label,
    ),
    Step(
        "kernels",
        "Which labels does one prediction listen to?",
        r"In least squares, each prediction is a weighted sum of the labels: $\hat y = Sy$, with "
        "$S$ the hat matrix. A row of $J$ gives the same weights for any learner. "
        "Statisticians call it the **kernel**.",
        kernel_steps.weigh_the_labels,
    ),
    Step(
        "the Bayes rule",
        "What would a perfect statistician do?",
        "The tour's curves are random polynomials with five coefficients, so the best possible "
        "fit is known. It is the **Bayes rule**: least squares with a slight ridge, "
        r"$S = \Phi(\Phi^\top\Phi + \sigma^2 I)^{-1}\Phi^\top$. "
        "The transformer was never told this.",
        kernel_steps.meet_the_bayes_rule,
    ),
    Step(
        "depth and degrees of freedom",
        "Does a bigger network fit with more parameters?",
        "Add up each label's weight in its own prediction, and you have the **degrees of "
        r"freedom**, $\text{df} = \sum_i J_{ii}$. For least squares that is the number of "
        "coefficients. So df counts the parameters that a fit spends, whatever lies inside it.",
        risk_steps.count_degrees_of_freedom,
    ),
    Step(
        "SURE",
        "Can we know a fit's error without knowing the truth?",
        r"A fit chases the noise $\sigma$, so its training error is on average "
        r"$2\sigma^2\,\text{df}/n$ below its error on new labels at the same $x$. Add that back, "
        r"and take off the labels' own $\sigma^2$: this is **Stein's unbiased risk estimate** "
        "(SURE) of its error on the true curve.",
        risk_steps.correct_the_training_error,
    ),
    Step(
        "SURE for a transformer",
        "Does the same formula work for a transformer?",
        "SURE needs only the residuals, the noise level and df, and $J$ gives us df. So it should "
        "work with no idea of the algorithm inside. Here we know the true curves, and can check: "
        "each large dot is one curve's mean, and on the line SURE is right on average.",
        risk_steps.trust_sure,
    ),
    Step(
        "gradient descent",
        "Can a transformer be an algorithm that we know?",
        "This one was never trained: its weights were written by formula (Bai et al. 2023). Each "
        "layer of attention takes one step of **gradient descent** on ridge regression, "
        r"$w \leftarrow w - \eta\,\nabla L(w)$, and keeps $w$ in its tokens.",
        algorithm_steps.descend_by_layers,
    ),
    Step(
        "selection",
        "Can it choose its estimator to suit the data?",
        "A statistician shrinks more when the data are noisy. `depth-8` was trained at one noise "
        "level, and `adaptive` at many. Neither is told the level, so to **select** the right "
        "amount of shrinkage, a model must read the noise from the points.",
        algorithm_steps.select_by_noise,
    ),
    Step(
        "the implied prior",
        "What does it believe before it sees any data?",
        "A Bayesian's weights follow from a **prior**, the curves that they expect to see. So we "
        "can work backwards: measure $J$ on many prompts, find the prior that gives those weights, "
        "and draw curves from it. The search is told nothing about polynomials.",
        prior_step.read_the_prior,
    ),
]

layout.run(STEPS)
