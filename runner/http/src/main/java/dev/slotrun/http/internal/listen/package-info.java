/** Connections, before there is a request: the protocols of a port, and the deadlines for handshakes and headers. */
package dev.slotrun.http.internal.listen;
