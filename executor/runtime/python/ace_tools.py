"""Models that learnt on ChatGPT's interpreter show their tables with this."""

from IPython.display import display


def display_dataframe_to_user(name: str, dataframe: object) -> None:
    print(name)
    display(dataframe)
