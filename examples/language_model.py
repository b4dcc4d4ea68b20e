"""SmolLM2 as an in-context regressor, on numbers written as text.

    pip install '.[pretrained]'
    smootherlab serve examples/language_model.py::learner:max_n=8

J takes 2n calls of about a second. Other settings are `difference_step=1,max_calls=40`.
The weights come from the Hugging Face hub; SMOLLM_WEIGHTS names another model or a folder.
"""

import os

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer

WEIGHTS = os.environ.get("SMOLLM_WEIGHTS", "HuggingFaceTB/SmolLM2-135M-Instruct")


def two_digits(values: Tensor) -> list[str]:
    return [f"{value:02d}" for value in values.round().clamp(0, 99).long().tolist()]


class LanguageModel:
    """It reads lines such as `x=31 y=57`, for x from −1 to 1 and y from −5 to 5.

    A sampled answer would jump as the labels move. The mean over all 100 answers moves smoothly.
    """

    name = "SmolLM2"
    task = "legendre"
    dimension = 1
    max_n = 128
    batched = False
    wants_rescaling = True
    difference_step = 0.5  # a whole number of the last digit's unit, which is 0.1

    def __init__(self) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(WEIGHTS)
        self.network = AutoModelForCausalLM.from_pretrained(WEIGHTS, dtype=torch.float32).eval()
        self.digits = self.tokens("0123456789")

    def tokens(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    @torch.no_grad()
    def __call__(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        places, asked = (two_digits(49.5 * (part[:, 0] + 1)) for part in (x, x_query))
        rows = zip(places, two_digits(50 + 10 * y), strict=True)
        context = self.tokens("".join(f"x={place} y={label}\n" for place, label in rows))
        distinct = sorted(set(asked))
        chances = self.chances(context, [self.tokens(f"x={place} y=") for place in distinct])
        return (chances @ torch.arange(100.0) - 50)[list(map(distinct.index, asked))] / 10

    def chances(self, context: list[int], questions: list[list[int]]) -> Tensor:
        """Of the answers 00 to 99, (q, 100). One pass over a tree of tokens gives them all.

        Each question branches off the context, and each first digit off its question.
        """
        tokens, parents, read = list(context), list(range(-1, len(context) - 1)), []
        for question in questions:
            start, end = len(tokens), len(tokens) + len(question) - 1
            tokens += question + self.digits
            parents += [len(context) - 1, *range(start, end), *[end] * 10]
            read.append(list(range(end, end + 11)))
        sees = torch.eye(len(tokens), dtype=torch.bool)
        for token, parent in enumerate(parents[1:], 1):
            sees[token] |= sees[parent]
        states = self.network.model(
            input_ids=torch.tensor([tokens]),
            attention_mask=torch.where(sees, 0.0, -torch.inf)[None, None],
            position_ids=sees.sum(1)[None] - 1,
            use_cache=False,
        ).last_hidden_state[0, torch.tensor(read)]
        digit = (states @ self.network.lm_head.weight[self.digits].T).softmax(2)
        return (digit[:, 0, :, None] * digit[:, 1:]).flatten(1)


learner = LanguageModel()
