"""`dover view`: the report's pages served over the store, with an editor that replays."""
