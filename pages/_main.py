"""The frame around every page. The paths are permanent: people share links to them."""

import streamlit as st

from smootherlab.ui import frame

SECTIONS = {
    "": [("tour.py", "Tour", "")],
    "Diagnose": [
        ("kernels.py", "Kernels", "kernels"),
        ("linearity.py", "Linearity", "linearity"),
        ("degrees_of_freedom.py", "Degrees of freedom", "degrees-of-freedom"),
        ("risk.py", "Risk", "risk"),
        ("stress.py", "Stress", "stress"),
        ("compare.py", "Compare", "compare"),
        ("prior.py", "Prior", "prior"),
    ],
    "Look inside": [
        ("training.py", "Training", "training"),
        ("algorithm_selection.py", "Selection", "selection"),
        ("constructions.py", "Constructions", "constructions"),
        ("mechanism.py", "Mechanism", "mechanism"),
    ],
    "Bring your own": [
        ("your_data.py", "Your data", "your-data"),
        ("your_checkpoint.py", "Your checkpoint", "your-checkpoint"),
        ("your_training.py", "Your training run", "your-training"),
    ],
}


def main() -> None:
    pages = {
        section: [
            st.Page(file, title=title, url_path=path, default=not path)
            for file, title, path in entries
        ]
        for section, entries in SECTIONS.items()
    }
    frame.run(st.navigation(pages, position="top"))


if __name__ == "__main__":  # `explore` imports the function instead
    main()
