package dev.slotrun.base;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DiskTest {
    private static final long MIB = 1 << 20;

    /** Its reserve is 320 MiB, and a small holder has up to 10. */
    private static Disk withFree(long bytes) {
        return new Disk(bytes, 3200 * MIB);
    }

    @Test
    void theReserveIsATenthAndAtMostAGibibyte() {
        assertThat(withFree(0).reserve()).isEqualTo(320 * MIB);
        assertThat(new Disk(0, 1L << 40).reserve()).isEqualTo(1024 * MIB);
    }

    @Test
    void aSmallMachineWhoseDiskIsNinetyFivePercentFullStillStoresAndRuns() {
        var disk = new Disk(1536 * MIB, 20 * 1536 * MIB);
        assertThat(disk.mayStore(300 * MIB, () -> 9999 * MIB)).isTrue();
        assertThat(disk.mayRun(() -> 9999 * MIB)).isTrue();
    }

    @Test
    void onlySmallHoldersStoreInTheReserveAndOnlyInItsFirstQuarter() {
        assertThat(withFree(330 * MIB).mayStore(10 * MIB, () -> 999 * MIB)).isTrue();
        assertThat(withFree(329 * MIB).mayStore(10 * MIB, () -> 1)).isFalse();
        assertThat(withFree(250 * MIB).mayStore(10 * MIB, () -> 0)).isTrue();
        assertThat(withFree(249 * MIB).mayStore(10 * MIB, () -> 0)).isFalse();
        assertThat(withFree(999 * MIB).mayStore(Long.MAX_VALUE, () -> 1)).isFalse();
    }

    @Test
    void onlySmallHoldersRunInTheLastHalf() {
        assertThat(withFree(160 * MIB).mayRun(() -> 999 * MIB)).isTrue();
        assertThat(withFree(159 * MIB).mayRun(() -> 11 * MIB)).isFalse();
        assertThat(withFree(20 * MIB).mayRun(() -> 10 * MIB)).isTrue();
    }

    @Test
    void aDiskThatTellsNoSizeRefusesNothing() {
        assertThat(new Disk(0, 0).mayStore(999 * MIB, () -> 999 * MIB)).isTrue();
        assertThat(new Disk(0, 0).mayRun(() -> 999 * MIB)).isTrue();
    }

    @Test
    void aWriteOfUnknownLengthEndsAtTheReserve(@TempDir Path store) throws IOException {
        Files.write(store.resolve("held"), new byte[11 << 20]);
        assertThat(writeUntilRefused(store, 323 * MIB)).isEqualTo(3 * MIB);
    }

    @Test
    void aSmallHolderWritesInTheReserveUntilItIsOneNoLonger(@TempDir Path store) {
        assertThat(writeUntilRefused(store.resolve("new"), 300 * MIB)).isEqualTo(10 * MIB);
    }

    private static long writeUntilRefused(Path store, long free) {
        var file = new ByteArrayOutputStream();
        OutputStream watched = new Growth(store, () -> withFree(free - file.size())).watch(file);
        assertThatThrownBy(() -> {
                    for (int piece = 0; piece < 100; piece++) {
                        watched.write(new byte[256 << 10]);
                    }
                })
                .isInstanceOf(Growth.NoRoom.class)
                .hasMessageContainingAll(store.toString(), "last 320 MiB", "free some space");
        return file.size();
    }
}
