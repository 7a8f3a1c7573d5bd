/** The default driver of a service: runs go on by themselves, on virtual threads, and are kept within a quota. */
package dev.slotrun.relay.internal.served;
