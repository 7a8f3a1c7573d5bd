"""What runs inside a sandbox as its pid 1.

It is a fork of the launcher's Python, so a template needs no Python of its own. Root therefore imports this package,
and only from the installation, where it lies beside the launcher's. Every module is loaded before the sandbox's files
come into view, and nothing is imported afterwards. It holds no secret and no file of the host.
Messages use the field names of E2B's envd, so that the service passes most of them on as they are.
"""
