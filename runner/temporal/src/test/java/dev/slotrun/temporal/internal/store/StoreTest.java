package dev.slotrun.temporal.internal.store;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slotrun.base.UntrustedTree;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class StoreTest {
    @TempDir
    Path root;

    @TempDir
    Path local;

    private static byte[] bytes(int value) {
        byte[] bytes = new byte[10_000];
        Arrays.fill(bytes, (byte) value);
        return bytes;
    }

    @Test
    void aBlobIsFetchedOnceAndTheCacheStaysBounded() throws IOException {
        var store = new FolderStore(root);
        var blobs = new Blobs(store, local, 30_000);
        Content first = blobs.put("blobs", bytes(0));
        blobs.read("blobs", first);
        store.delete("blobs/" + first.sha256());
        assertThat(blobs.read("blobs", first)).isEqualTo(bytes(0));

        for (int value = 1; value < 10; value++) {
            blobs.read("blobs", blobs.put("blobs", bytes(value)));
        }
        assertThat(local.toFile().list()).hasSizeLessThanOrEqualTo(4);
    }

    @Test
    void aBlobThatDiffersFromItsDigestIsRefusedAndNotKept() {
        var store = new FolderStore(root);
        var blobs = new Blobs(store, local, 1 << 20);
        Content content = blobs.put("blobs", bytes(1));
        store.write("blobs/" + content.sha256(), bytes(2));

        assertThatThrownBy(() -> blobs.read("blobs", content)).hasMessageContaining("does not match its digest");
        assertThat(local).isEmptyDirectory();
    }

    @Test
    void aTreeWritesNothingOutsideItsFolder() {
        var blobs = new Blobs(new FolderStore(root), local, 1 << 20);
        var escaping = new Tree.File("../outside", false, blobs.put("blobs", new byte[1]));
        var throughALink = new TreeMap<>(Map.of("a", "..", "a/outside", "x"));

        assertThatThrownBy(
                        () -> new Tree(List.of(""), List.of(escaping), Map.of()).restore(local.resolve("1"), blobs, ""))
                .isInstanceOf(Blobs.Damaged.class);
        assertThatThrownBy(() -> new Tree(List.of(""), List.of(), throughALink).restore(local.resolve("2"), blobs, ""))
                .isInstanceOf(Blobs.Damaged.class);
        assertThat(local.toFile().list()).containsExactlyInAnyOrder("1", "2");
    }

    @Test
    void aPruneSparesWhatIsUsedAndWhatAPutMayStillNeed() throws IOException {
        var store = new FolderStore(root);
        for (String name : List.of("used", "unused", "recent")) {
            store.write("artifacts/blobs/" + name, new byte[3]);
            Instant written = Instant.now().minus(Duration.ofDays(name.equals("recent") ? 0 : 2));
            Files.setLastModifiedTime(root.resolve("artifacts/blobs/" + name), FileTime.from(written));
        }

        var reclaimed = new ArtifactStorage(store, "artifacts", local).prune(() -> Set.of("used"));
        assertThat(reclaimed.bytes()).isEqualTo(3);
        assertThat(store.list("artifacts/blobs")).containsExactly("recent", "used");
    }

    @Test
    void aTreePastItsLimitsIsRefusedBeforeAnythingIsSent(@TempDir Path node) throws IOException {
        var store = new FolderStore(root);
        Files.write(node.resolve("a"), bytes(1));
        Files.write(node.resolve("b"), bytes(2));
        for (var limits : List.of(UntrustedTree.Limits.of(1, 1 << 20), UntrustedTree.Limits.of(10, 15_000))) {
            assertThatThrownBy(() -> Tree.save(node, limits, new Blobs(store, local, 30_000), "blobs"))
                    .isInstanceOf(UntrustedTree.TooLarge.class);
        }
        assertThat(store.list("blobs")).isEmpty();
    }

    @Test
    void aSweepRemovesOnlyUploadsThatHaveBeenAbandoned() throws IOException {
        Path drafts = Files.createDirectory(root.resolve("drafts"));
        Files.setLastModifiedTime(Files.createFile(drafts.resolve("abandoned")), FileTime.fromMillis(0));
        Files.createFile(drafts.resolve("under-way"));
        new FolderStore(root).sweep();
        assertThat(drafts.toFile().list()).containsExactly("under-way");
    }
}
