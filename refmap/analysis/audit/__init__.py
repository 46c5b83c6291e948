"""Which evaluator would have printed a number.

These words have a fixed sense throughout the package. A *claim* is one printed number. A *cause* is
a setting, a changed convention or a mistake, and an *explanation* is a named protocol with some
causes. A *trial* holds an explanation's values beside the claims. It *fits* if each value prints as
its claim, and is a *match* if the evidence also rules out luck. The *standard* is the protocol that
the files call for.
"""
