"""Holdfast's fault tolerance, for programs that use mpi4py. Errors are raised as MPI.Exception."""

from .checkpoints import Part, Request, checkpoint, delete, icheckpoint, isave, load, query, read, restore, save
from .pool import Pool, WorkerLost
from .ulfm import (ERR_PROC_FAILED, ERR_PROC_FAILED_PENDING, ERR_REVOKED, Agreement, ack_failed, agree, get_failed,
                   iagree, is_revoked, ishrink, rejoin, repair, revoke, shrink)

__all__ = ["ERR_PROC_FAILED", "ERR_PROC_FAILED_PENDING", "ERR_REVOKED", "Agreement", "Part", "Pool", "Request",
           "WorkerLost", "ack_failed", "agree", "checkpoint", "delete", "get_failed", "iagree", "icheckpoint",
           "is_revoked", "isave", "ishrink", "load", "query", "read", "rejoin", "repair", "restore", "revoke", "save",
           "shrink"]
