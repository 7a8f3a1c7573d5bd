/** The machinery behind {@code dev.slotrun}. No other module reads it. */
package dev.slotrun.internal;
