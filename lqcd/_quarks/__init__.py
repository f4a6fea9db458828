"""Quark actions. Each is a QuarkOperator in a folder of its own."""
