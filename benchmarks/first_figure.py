"""Seconds until the costly studies send a first figure, on a server that has never run."""

from servers import cores_in_use, current, view
from timing import print_table

PAGES = (
    "prior",
    "selection",
    "stress",
    "stress?vary=outliers",
    "stress?learner=encoder-regression",
)

if __name__ == "__main__":
    with current() as server:
        while cores_in_use(server) > 0.05:  # until its workers have started
            pass
        runs = {page: view(server, page) for page in PAGES}
    print_table(
        ["Page", "First figure", "Complete"],
        [
            [f"`/{k}`", f"{run.first_figure:.2f} s", f"{run.seconds:.1f} s"]
            for k, run in runs.items()
        ],
    )
