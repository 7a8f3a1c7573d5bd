package dev.slotrun.base;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LeaseTest {
    @TempDir
    Path folder;

    @Test
    void aSecondTryFromThisProcessFailsAndKeepsOtherProcessesOut() throws Exception {
        Path alias = Files.createSymbolicLink(folder.resolve("alias"), folder);
        try (Lease _ = Lease.tryTake(folder.resolve("lock")).orElseThrow()) {
            assertThat(Lease.tryTake(alias.resolve("lock"))).isEmpty();
            assertThat(otherProcess().waitFor()).isNotZero();
        }
        Lease.tryTake(alias.resolve("lock")).orElseThrow().close();
    }

    @Test
    void itCanBeTakenOnceItsHolderIsDead() throws Exception {
        Process holder = otherProcess();
        assertThat(holder.inputReader().readLine()).isEqualTo("held");
        assertThat(Lease.tryTake(folder.resolve("lock"))).isEmpty();

        holder.destroyForcibly().waitFor();

        Lease.tryTake(folder.resolve("lock")).orElseThrow().delete();
        assertThat(folder).isEmptyDirectory();
    }

    @Test
    void threadsTakeTurnsAtAMutex() throws Exception {
        Path count = Files.writeString(folder.resolve("count"), "");
        Callable<Path> append = () -> {
            try (Lease _ = Mutex.lock(folder.resolve("lock"))) {
                return Files.writeString(count, Files.readString(count) + "x");
            }
        };
        try (ExecutorService threads = Executors.newFixedThreadPool(8)) {
            threads.invokeAll(Collections.nCopies(200, append));
        }
        assertThat(count).hasSize(200);
    }

    @Test
    void aSharedHoldLastsUntilItsLastHolderLeaves() throws Exception {
        Leases leases = new Leases(folder.resolve("lock"));
        Closeable first = leases.share("a");
        try (Closeable _ = leases.share("a")) {
            first.close();
            first.close();
            assertThat(leases.isHeld("b")).isFalse();
            assertThat(leases.tryTake("a")).isEmpty();
            assertThat(otherProcess().waitFor()).isNotZero();
        }
        assertThat(leases.isHeld("a")).isFalse();
    }

    private Process otherProcess() throws IOException {
        String script = """
                import fcntl, sys
                lock = open("lock", "w")
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                print("held", flush=True)
                sys.stdin.read()
                """;
        return new ProcessBuilder("python3", "-c", script)
                .directory(folder.toFile())
                .start();
    }
}
