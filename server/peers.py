"""Asking the operating system whose program is at the other end of a connection on loopback."""

import os
import struct
import sys
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import psutil

Address = tuple[str, int]

_last_caller = 0  # A process id. The next request most likely comes from it too.


def is_own(client: Address, server: Address) -> bool:
    """Whether this account holds the socket from `client` to `server`. What cannot be seen is another's."""
    look = _in_socket_table if sys.platform == "linux" else _in_own_processes
    return look(client, server) or look(client, server)  # A list that changes as it is read can skip a row.


def _in_socket_table(client: Address, server: Address) -> bool:
    """Linux hides the open files of a sandboxed browser even from its owner, but names each socket's."""
    wanted = _key(*client), _key(*server)
    for table in filter(Path.exists, (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))):
        with table.open() as rows:
            for row in (row.split() for row in rows if f":{client[1]:04X} " in row):
                if (_table_key(row[1]), _table_key(row[2])) == wanted and row[9] != "0":  # 0: it is closed.
                    return int(row[7]) == os.geteuid()
    return False


def _in_own_processes(client: Address, server: Address) -> bool:
    """macOS shows an account the sockets of its own processes, and no others."""
    global _last_caller
    wanted = _key(*client), _key(*server)
    for pid in sorted(psutil.pids(), key=lambda pid: (pid != _last_caller, -pid)):
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            held = process.net_connections("tcp") if process.uids().effective == os.geteuid() else []
            if any(each.raddr and (_key(*each.laddr), _key(*each.raddr)) == wanted for each in held):
                _last_caller = pid
                return True
    return False


def _table_key(field: str) -> tuple[int, int]:
    """The table gives an address as 32-bit words, in the machine's byte order."""
    host, _, port = field.partition(":")
    words = [int(host[at : at + 8], 16) for at in range(0, len(host), 8)]
    return _key(struct.pack(f"={len(words)}I", *words), int(port, 16))


def _key(host: str | bytes, port: int) -> tuple[int, int]:
    """The same for an IPv4 address as an IPv6 socket spells it, which Java's are."""
    number = int(ip_address(host))
    return (number & 0xFFFF_FFFF if number >> 32 == 0xFFFF else number), port
