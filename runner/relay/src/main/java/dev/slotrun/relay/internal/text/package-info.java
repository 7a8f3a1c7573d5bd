/** JSON values as text, read in place: for prompts, branches and digests. */
package dev.slotrun.relay.internal.text;
