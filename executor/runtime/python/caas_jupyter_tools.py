"""The later name of ace_tools."""

from ace_tools import display_dataframe_to_user

__all__ = ["display_dataframe_to_user"]
