"""Requests that the page's script makes of `dover view`."""

import time

EDIT = {"step": 1, "text": "Refund 40"}


def start(client, run, fork=EDIT, repeat=1):
    return client.post("/start", json={"run": run.id, "fork": fork, "repeat": repeat})


def settled(client, job=1):
    """The experiment's state, once it is no longer running."""
    while (state := client.get(f"/experiments/{job}/progress").json()["state"]) == "running":
        time.sleep(0.02)
    return state
