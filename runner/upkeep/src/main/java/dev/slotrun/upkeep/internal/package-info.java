/** The backup's file: a tar in gzip, with {@code backup.json} and then the folders {@code state}, {@code docs} and {@code store}. */
package dev.slotrun.upkeep.internal;
