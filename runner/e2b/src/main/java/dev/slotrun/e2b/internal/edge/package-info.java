/** The one port: its TLS identity, and whom each request is for. */
package dev.slotrun.e2b.internal.edge;
