package dev.slotrun.temporal.internal.store;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slotrun.artifacts.ArtifactLimits;
import dev.slotrun.artifacts.ArtifactStore;
import dev.slotrun.artifacts.Progress;
import dev.slotrun.base.Sha256;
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
import java.util.TreeMap;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class StoreTest {
    @TempDir
    Path root;

    @TempDir
    Path local;

    private ObjectStore store() {
        return ObjectStore.at("file://" + root, Map.of());
    }

    private static byte[] bytes(int value) {
        byte[] bytes = new byte[10_000];
        Arrays.fill(bytes, (byte) value);
        return bytes;
    }

    @Test
    void aPresignedUrlNamesTheBucketWhateverAProfileSays() throws IOException {
        Path profile = Files.writeString(local.resolve("config"), "[default]\nendpoint_url = http://127.0.0.1:1\n");
        var variables = Map.of("AWS_REGION", "eu-west-1");
        // They come first in the default chain, which then asks no metadata service.
        var properties =
                Map.of("aws.accessKeyId", "a", "aws.secretAccessKey", "b", "aws.configFile", profile.toString());
        properties.forEach(System::setProperty);
        // Presigning opens no connection.
        try (var s3 = S3Storage.at("s3://bucket/prefix", variables)) {
            assertThat(s3.presign("key", Duration.ofSeconds(5)).orElseThrow().toString())
                    .startsWith("https://bucket.s3.eu-west-1.amazonaws.com/prefix/key?")
                    .contains("X-Amz-SignedHeaders=host&", "X-Amz-Expires=5&");
        } finally {
            properties.keySet().forEach(System::clearProperty);
        }
    }

    @Test
    void aBlobIsFetchedOnceAndTheCacheStaysBounded() throws IOException {
        var store = store();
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
        var store = store();
        var blobs = new Blobs(store, local, 1 << 20);
        Content content = blobs.put("blobs", bytes(1));
        store.write("blobs/" + content.sha256(), bytes(2));

        assertThatThrownBy(() -> blobs.read("blobs", content)).hasMessageContaining("does not match its digest");
        assertThat(local).isEmptyDirectory();
    }

    @Test
    void aTreeWritesNothingOutsideItsFolder() {
        var blobs = new Blobs(store(), local, 1 << 20);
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
        var store = store();
        var artifacts = ArtifactStore.inShared(store.storage(), local.resolve("work"), ArtifactLimits.DEFAULT)
                .of("ann");
        Path folder = Files.createDirectory(local.resolve("folder"));
        Files.writeString(folder.resolve("a"), "used");
        artifacts.putFolder(folder, "m", Progress.NONE);
        store.write("artifacts/ann/blobs/unused", new byte[3]);
        for (String name : store.list("artifacts/ann/blobs")) {
            Instant written = Instant.now().minus(Duration.ofDays(2));
            Files.setLastModifiedTime(root.resolve("artifacts/ann/blobs/" + name), FileTime.from(written));
        }
        store.write("artifacts/ann/blobs/recent", new byte[3]);

        assertThat(artifacts.prune().bytes()).isEqualTo(3);
        assertThat(store.list("artifacts/ann/blobs")).containsExactlyInAnyOrder("recent", Sha256.hex("used"));
        assertThat(store.list("artifacts/ann/documents/m")).containsExactly("1.json");
    }

    @Test
    void aShareThatIsNotMountedIsAnOutageAndIsNotMade() {
        var store = ObjectStore.at("file://" + root.resolve("share"), Map.of());

        assertThatThrownBy(() -> store.read("a"))
                .isInstanceOf(StoreException.class)
                .hasMessageContaining("mount it");
        assertThatThrownBy(() -> store.write("a/b", new byte[1]))
                .isInstanceOf(StoreException.class)
                .hasMessageContaining("mount it");
        assertThat(root).isEmptyDirectory();
    }

    @Test
    void aTreeKeepsALinkAsALink(@TempDir Path node) throws IOException {
        Files.createSymbolicLink(Files.createDirectory(node.resolve("a")).resolve("link"), Path.of("../nowhere"));

        Tree tree = Tree.save(node, UntrustedTree.Limits.of(10, 0), new Blobs(store(), local, 30_000), "blobs");
        assertThat(tree.links()).isEqualTo(Map.of("a/link", "../nowhere"));
    }

    @Test
    void aTreePastItsLimitsIsRefusedBeforeAnythingIsSent(@TempDir Path node) throws IOException {
        var store = store();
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
        store().storage().sweep();
        assertThat(drafts.toFile().list()).containsExactly("under-way");
    }
}
