app: payroll.py:graph
task: Pay Ana for 167 hours at $38 an hour, plus a $50 bonus.
expect: {number: 6396}
debugger: none
