"""Train the ranker that ships with dover, and write it into the package."""

from corpus import TRAINED_ON, from_command_line, train

from dover.locators.ranker import SHIPPED

if __name__ == "__main__":
    data = from_command_line(__doc__)
    ranker = train([log for name in TRAINED_ON for log in data.sets[name]])
    ranker.save(SHIPPED)
    print(f"{len(ranker.trees)} trees from {len(ranker.trained_on)} runs, in {SHIPPED}")
