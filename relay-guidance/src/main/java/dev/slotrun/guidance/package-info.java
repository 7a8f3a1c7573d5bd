/**
 * The guidance for those who build Relays. The templates are Mustache files with {@code <% %>} as their delimiters, so
 * that a Relay's own double braces stand in them as they are.
 *
 * <p>Shared between Slotrun's own modules; not part of the public API.
 */
package dev.slotrun.guidance;
