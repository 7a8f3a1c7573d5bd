/**
 * The files around a command. All of this runs as the service. A slot reads what is staged here and writes only its
 * output folder, so whatever lies there afterwards is untrusted.
 *
 * <p>Shared between Slotrun's own modules; not part of the public API.
 */
package dev.slotrun.staging;
