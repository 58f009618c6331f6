# The assessor's instructions are older than the shop's coupons, so it refunds more than was paid.
app: app.py:build

tasks:
  - name: with-coupon
    task: I sent back the desk lamp from order A-1042. Please refund it.
    expect: {tool_called: {name: issue_refund, arguments: {amount: 40}}}
  # This one passes, and a fix must not break it.
  - name: full-price
    task: I sent back the kettle from order A-1077. Please refund it.
    expect: {tool_called: {name: issue_refund, arguments: {amount: 35}}}

tools:
  get_order: live
  issue_refund: {stub: Refund issued.}   # it moves money, so it never runs

# Two guesses at the cause. Each is replayed beside a control.
interventions:
  - agent: cashier
    instructions: Check the amount twice before you pay.
  - agent: assessor
    replace: The amount is always the list price of the returned items.
    instructions: The amount is what the customer paid for the returned items, after any coupon.
