"""Train a small model, and watch its loss fall and its kernel form."""

from smootherlab.ui import text
from smootherlab.ui.pages.your_training import panel as training_panel

text.introduce(
    "Can you train a statistician in a minute?",
    "A small transformer starts from random weights, and learns to predict each label of a random "
    r"curve from those before it, with loss ${(y_t - \hat y_t)^2}$. Nobody tells it about kernels; "
    "watch one form. Your model lasts for this visit, so download it to keep it.",
)
training_panel.show()
