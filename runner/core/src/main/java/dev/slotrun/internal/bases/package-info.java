/**
 * Decides which bases exist, and which one a command starts from. The launcher makes and holds them. What a step says
 * of its imports is untrusted, and shapes only its own user's bases.
 */
package dev.slotrun.internal.bases;
