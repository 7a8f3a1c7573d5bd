/** The providers' JSON. A message is read as a tree and never as a type, so a field that we do not know is kept. */
package dev.slotrun.models.internal.codec;
