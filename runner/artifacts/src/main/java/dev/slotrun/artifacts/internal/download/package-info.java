/** Makes and checks the signed URLs of single files. Whoever holds one needs no other credential. */
package dev.slotrun.artifacts.internal.download;
