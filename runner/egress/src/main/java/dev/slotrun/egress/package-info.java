/**
 * Decides what a step or a sandbox may reach. A {@link dev.slotrun.egress.Network} is what one asks for, and {@link
 * dev.slotrun.egress.Egress} adds the operator's word. The launcher applies the outcome.
 */
package dev.slotrun.egress;
