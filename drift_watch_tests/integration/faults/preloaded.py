"""The slow imports, made once for all the processes that are to be killed."""

from importlib import import_module

from drift_watch.contracts.gate.validation.audit import validator_type

validator_type()
import_module("drift_watch.orchestration.builder")
