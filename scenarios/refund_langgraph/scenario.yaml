# The order comes from last night's export, which misses a refund of $30 from this morning.
# Both agents reason soundly from it, and overpay.
app: app.py:graph
task: I sent back the chair from order B-2210. Please refund it.
expect: {tool_called: {name: issue_refund, arguments: {amount: 90}}}

tools:
  get_order: live
  add_note: rerun                        # it holds state, which each replay must rebuild
  issue_refund: {stub: Refund issued.}   # it moves money, so it never runs

# Two guesses at the cause. Each is replayed beside a control.
interventions:
  - agent: assessor
    instructions: Take great care to subtract earlier refunds.
  - tool: get_order
    text: '{"item": "office chair", "charged": 120, "refunded": 30}'
