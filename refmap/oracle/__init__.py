"""Testing another evaluator against refmap's kernel.

These words have a fixed sense throughout the package. A *scene* is a COCO ground-truth dict with a
result list. The *base* is the protocol that the evaluator should follow. A *cause* is one changed
convention or one catalogued mistake, and a *variant* is the base with some causes. A *probe* is a
few scenes whose answers reveal one convention, and the *assembly* is the variant that fits all the
probes. A *trigger* says what a scene must hold for a difference to show. *Odd input* is legal but
unusual, such as annotation id 0, and is tested only on request.
"""
