package dev.slotrun.artifacts;

import static dev.slotrun.artifacts.Trees.refusal;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.slotrun.artifacts.ArtifactException.Reason;
import java.io.IOException;
import java.io.InputStream;
import java.net.URLDecoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Instant;
import java.util.Optional;
import java.util.function.Supplier;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class DownloadsTest extends StoreFixture {
    private static final Instant LATER = Instant.parse("2200-01-01T00:00:00Z");

    private Path key;

    @BeforeEach
    void putMail() throws IOException {
        key = state.resolve("artifacts/signing-key.json");
        put("mail", "50% é+.txt", "0123456789");
    }

    @Test
    void aUrlOpensItsFileForEveryProcessOfTheStoreAndNoOther() throws IOException {
        String url = sign(store().downloads(), LATER);
        put("mail", "50% é+.txt", "a later version");

        try (InputStream rest = find(store().downloads(), url).orElseThrow().open(7)) {
            assertThat(rest).hasContent("789");
        }
        assertThat(find(store().temporaryDownloads(), url)).isEmpty();
        assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(key)))
                .isEqualTo("rw-------");
    }

    @Test
    void machinesThatShareAStoreShareItsKey() throws IOException {
        Storage shared = Storage.inSharedFolder(Files.createDirectory(temp.resolve("shared")));
        Supplier<ArtifactStore> machine =
                () -> ArtifactStore.inShared(shared, temp.resolve("work"), ArtifactLimits.DEFAULT);
        artifacts = machine.get().of("ann");
        put("mail", "a", "1");

        assertThat(find(machine.get().downloads(), sign(machine.get().downloads(), LATER)))
                .isPresent();
    }

    @Test
    void aUrlIsUselessOnceAnyCharacterIsChangedOrItHasExpired() throws IOException {
        Downloads downloads = store().downloads();
        String url = URLDecoder.decode(sign(downloads, LATER), UTF_8);
        String[] parts = url.split("\\?expires=|&signature=", -1);

        assertThat(downloads.find(parts[0], parts[1], parts[2])).isPresent();
        for (int part = 0; part < parts.length; part++) {
            for (int at = 0; at < parts[part].length(); at++) {
                String[] altered = parts.clone();
                altered[part] = new StringBuilder(parts[part])
                        .replace(at, at + 1, parts[part].charAt(at) == '9' ? "8" : "9")
                        .toString();
                assertThat(downloads.find(altered[0], altered[1], altered[2])).isEmpty();
            }
        }
        assertThat(find(downloads, sign(downloads, Instant.now().minusSeconds(2))))
                .isEmpty();
    }

    @Test
    void aStrangersRequestMakesNoKey() {
        assertThat(store().downloads().find("a/b", "99999999999", "00")).isEmpty();
        assertThat(key).doesNotExist();
    }

    @Test
    void theKeysFormatStaysReadableAndAnotherIsRefusedUnquoted() throws IOException {
        Files.writeString(key, "{\"format\":1,\"key\":\"" + "ab".repeat(32) + "\"}");
        assertThat(sign(store().downloads(), Instant.ofEpochSecond(1)))
                .endsWith(
                        "/50%25%20%C3%A9%2B.txt?expires=1&signature=7ae0d02141e702130e820f67f9f4348c0619b16ba428b54b141149c6679083f3");

        Files.writeString(key, "{\"format\":2,\"key\":\"" + "ab".repeat(32) + "\"}");
        refusal(Reason.DAMAGED, () -> sign(store().downloads(), LATER))
                .contains("signing-key.json")
                .doesNotContain("abab");
    }

    private ArtifactStore store() {
        return ArtifactStore.inStateFolder(state, ArtifactLimits.DEFAULT);
    }

    private String sign(Downloads downloads, Instant expires) throws IOException {
        return downloads.signer.sign(get("mail:1").file(), expires);
    }

    private static Optional<ArtifactFile> find(Downloads downloads, String url) {
        String[] parts = URLDecoder.decode(url, UTF_8).split("\\?expires=|&signature=", -1);
        return downloads.find(parts[0], parts[1], parts[2]);
    }
}
