"""Talking to a PACS, and receiving from a scanner."""

from echolume.pacs.client import echo, find, get, send
from echolume.pacs.query import Found, Query, Study
from echolume.pacs.receiver import Receiver
from echolume.pacs.results import Arrival, Transfer
from echolume.pacs.saved import remove_server, save_server, saved_servers
from echolume.pacs.server import PacsError, Server, Tls

__all__ = [
    "Arrival",
    "Found",
    "PacsError",
    "Query",
    "Receiver",
    "Server",
    "Study",
    "Tls",
    "Transfer",
    "echo",
    "find",
    "get",
    "remove_server",
    "save_server",
    "saved_servers",
    "send",
]
