app: app.py:build
task: Quote for 17 chairs at $46 each, plus $35 delivery.
expect: {number: 817}
debugger: none
replies: replies.jsonl   # samples of a real model, which --live ignores
