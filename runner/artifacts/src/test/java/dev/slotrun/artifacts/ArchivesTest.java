package dev.slotrun.artifacts;

import static dev.slotrun.artifacts.Trees.refusal;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.slotrun.artifacts.ArtifactException.Reason;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The archives come from GNU tar and from Python, not from the library that reads them. */
class ArchivesTest extends StoreFixture {
    private static final String PACKERS = """
            import io, stat, sys, tarfile, warnings, zipfile
            warnings.simplefilter("ignore")
            out = io.BytesIO()
            archive = zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) if KIND == "zip" else tarfile.open(fileobj=out, mode="w:" + KIND)
            def add(name, data="", mode=stat.S_IFREG | 0o644):
                if KIND == "zip":
                    info = zipfile.ZipInfo(name)
                    info.external_attr, info.compress_type = mode << 16, zipfile.ZIP_DEFLATED
                    return archive.writestr(info, data)
                info = tarfile.TarInfo(name)
                info.mode = stat.S_IMODE(mode)
                if stat.S_ISLNK(mode):
                    info.type, info.linkname = tarfile.SYMTYPE, data
                elif stat.S_ISFIFO(mode):
                    info.type = tarfile.FIFOTYPE
                else:
                    info.size = len(data)
                archive.addfile(info, io.BytesIO(data.encode()))
            def link(name, target):
                add(name, target, stat.S_IFLNK | 0o777)
            """;

    @ParameterizedTest
    @ValueSource(strings = {"", "gz", "bz2", "xz", "zip"})
    void anArchiveImportsAsItsFolderWould(String kind) throws Exception {
        putArchive(artifacts, pack(kind, """
                add("artifact.toml", "id = 'other'\\nenvironment_name = 'email'")
                add("bin/run", "x", stat.S_IFREG | 0o755)
                add("cafe\\u0301?/" + "n" * 200, "long")
                add("bin/.DS_Store")
                link("alias", "bin")
                """));

        assertThat(Trees.read(get("m")))
                .isEqualTo(Map.of("bin/run", "x", "alias/run", "x", "caf\u00e9?/" + "n".repeat(200), "long"));
        assertThat(get("m").files().values())
                .extracting(ArtifactFile::executable)
                .containsExactly(true, true, false);
        assertThat(get("m").document().toString()).contains("\"environment_name\":\"email\"");
    }

    @Test
    void gnuTarsDotHardLinksAndSparseFilesImportAndItReadsOurExport() throws Exception {
        Path folder = Trees.folder(temp, "d/a $(x) é", "1", "l".repeat(150), "2");
        run(folder, "sh", "-c", "ln d/a* twin && truncate -s 100000 holes && printf end >> holes");
        putArchive(artifacts, run(folder, "tar", "--sparse", "-cf", "-", "."));
        assertThat(Trees.read(get("m"))).isEqualTo(Trees.read(folder));

        ByteArrayOutputStream tar = new ByteArrayOutputStream();
        get("m").exportFilesOnly().toTar(tar, Progress.NONE);
        Path out = Trees.folder(temp);
        run(
                out,
                "tar",
                "-xf",
                Files.write(temp.resolve("m.tar"), tar.toByteArray()).toString());
        assertThat(Trees.read(out)).isEqualTo(Trees.read(folder));
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "zip"})
    void everyBadEntryIsNamedAndNothingIsStored(String kind) throws Exception {
        byte[] archive = pack(kind, """
                for name in ["../up", "/absolute", "a//b", "a/./b", "back\\\\slash", "twice", "twice", "f", "f/below"]:
                    add(name)
                link("host", "/etc")
                add("host/through")
                link("climb", "../../etc/passwd")
                add("pipe", mode=stat.S_IFIFO | 0o644)
                """);

        refusal(Reason.INVALID, () -> putArchive(artifacts, archive))
                .contains(
                        "'../up' has",
                        "'/absolute' has",
                        "'a//b' has",
                        "'a/./b' has",
                        "'back\\slash' holds a backslash",
                        "'twice' is in the archive twice",
                        "'f/below' lies below",
                        "'host/through' lies below",
                        "'host' is a link that leaves",
                        "'climb' is a link that leaves",
                        "'pipe' is a special file");
        assertThat(stored()).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(strings = {"gz", "zip"})
    void anArchiveThatExpandsPastTheLimitsIsRefused(String kind) throws Exception {
        Artifacts small = within(new ArtifactLimits(10, 100_000));
        Map<String, String> limitByEntries = Map.of(
                "add('big', '0' * 5_000_000)", "100000 bytes",
                "for n in range(11): add(str(n))", "limit of 10",
                "for n in range(3000): add(str(n))", "limit of 10",
                "add('a', '0' * 60_000); link('b', 'a')", "100000 bytes",
                "add('0/f')\nfor n in range(1, 6): link(f'{n}/a', f'../{n-1}'); link(f'{n}/b', f'../{n-1}')",
                        "limit of 10");

        for (var bomb : limitByEntries.entrySet()) {
            byte[] archive = pack(kind, bomb.getKey());
            refusal(Reason.TOO_LARGE, () -> putArchive(small, archive)).contains(bomb.getValue());
        }
        assertThat(stored()).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "zipfile.ZIP_FILECOUNT_LIMIT = 5\n"})
    void aZipOfTooManyEntriesIsRefusedByItsLastRecordAlone(String asZip64) throws Exception {
        byte[] archive = pack("zip", asZip64 + "archive.comment = b'note'\nfor n in range(30): add(str(n))");
        Arrays.fill(archive, 4, archive.length - 110, (byte) 0);
        refusal(Reason.TOO_LARGE, () -> putArchive(within(new ArtifactLimits(10, 100_000)), archive))
                .contains("limit of 10");
    }

    @Test
    void whatIsNotAWholeArchiveIsRefused() throws Exception {
        String two = "add('a', 'x' * 600); add('b', 'y')";
        byte[] tar = pack("", two);
        byte[] gzip = pack("gz", two);
        byte[] zip = pack("zip", two);
        byte[] badChecksum = gzip.clone();
        badChecksum[gzip.length - 6] ^= 1;

        for (byte[] body : List.of(
                Arrays.copyOf(tar, 700),
                Arrays.copyOf(tar, 1536), // between two entries
                Arrays.copyOf(gzip, gzip.length / 2),
                badChecksum,
                Arrays.copyOf(zip, zip.length - 10),
                pack("gz", "add('n' * 3_000_000)"))) {
            refusal(Reason.INVALID, () -> putArchive(artifacts, body))
                    .contains("it is not a whole ")
                    .doesNotContain("null");
        }
        for (String kind : List.of("gz", "bz2", "xz")) {
            byte[] whole = pack(kind, two);
            for (int length = 10; length < whole.length; length += 23) {
                byte[] cut = Arrays.copyOf(whole, length);
                refusal(Reason.INVALID, () -> putArchive(artifacts, cut))
                        .contains("not a whole tar." + kind)
                        .doesNotContain("null");
            }
        }
        refusal(Reason.INVALID, () -> putArchive(artifacts, Arrays.copyOf(gzip, gzip.length - 3)))
                .contains("(it is cut short)");
        refusal(Reason.INVALID, () -> putArchive(artifacts, new byte[0])).contains("it is empty");
        refusal(Reason.INVALID, () -> putArchive(artifacts, pack("", ""))).contains("holds no files");
        refusal(Reason.INVALID, () -> putArchive(artifacts, "7z\274\257'\34..".getBytes(ISO_8859_1)))
                .contains("packed with 7z");
        refusal(Reason.INVALID, () -> putNamed("download.tar.gz", "<html>".getBytes(UTF_8)))
                .contains("an archive's name");
        assertThat(stored()).isEmpty();
    }

    @Test
    void aZipsChecksumsAreCheckedAndNoNameIsGuessed() throws Exception {
        String zip = new String(pack("zip", "archive.writestr('name', 'content', zipfile.ZIP_STORED)"), ISO_8859_1);
        Path folder = Trees.folder(temp);
        byte[] tar = run(folder, "sh", "-c", "touch \"$(printf 'caf\\351')\" && tar -cf - .");

        refusal(
                        Reason.INVALID,
                        () -> putArchive(
                                artifacts, zip.replace("content", "altered").getBytes(ISO_8859_1)))
                .contains("'name' does not match its checksum");
        refusal(
                        Reason.INVALID,
                        () -> putArchive(
                                artifacts, zip.replace("name", "caf\u00e9").getBytes(ISO_8859_1)))
                .contains("not UTF-8");
        refusal(Reason.INVALID, () -> putArchive(artifacts, tar)).contains("not UTF-8");
    }

    @ParameterizedTest
    @ValueSource(strings = {"gz", "zip"})
    void aFolderThatAMacPackedByItsNameKeepsItsManifestAndNoAttributes(String kind) throws Exception {
        String files = """
                for name in ["._in", "in/a", "in/._a", "in/sub/b", "in/.env", "__MACOSX/in/._a", ".DS_Store"]:
                    add(name, "x")
                """;
        putArchive(within(new ArtifactLimits(6, 1000)), pack(kind, files));
        assertThat(get("m").files()).containsOnlyKeys("in/a", "in/sub/b", "in/.env");

        byte[] described = pack(kind, files + "add('in/artifact.toml', 'id = \"named\"')");
        artifacts.putArchive(new ByteArrayInputStream(described), null, Progress.NONE);
        assertThat(get("named").files()).containsOnlyKeys("a", "sub/b", ".env");
    }

    @Test
    void aVersionThatHoldsAMacsFilesStillExportsAsItself() throws IOException {
        put("m", "artifact.toml", "keep_mac_files = true", "a", "1", "._a", "2", "__MACOSX/._a", "3");
        assertThat(get("m").files()).hasSize(3);
        ByteArrayOutputStream tar = new ByteArrayOutputStream();
        get("m").export().toTar(tar, Progress.NONE);
        assertThat(artifacts
                        .putArchive(new ByteArrayInputStream(tar.toByteArray()), null, Progress.NONE)
                        .created())
                .isFalse();
        put("m", "a", "1", "b", "1", "._a", "2", "__MACOSX/._a", "3");
        assertThat(get("m").files()).containsOnlyKeys("a", "b");
    }

    @Test
    void aZipFromWindowsMayHaveBackslashesAndOneFromDropboxARoot() throws Exception {
        putArchive(artifacts, pack("zip", """
                for name in ["/", "in\\\\", "in\\\\é\\\\a.csv", "in/mixed\\\\b.csv", "top.csv"]:
                    info = zipfile.ZipInfo(name)
                    info.create_system = 0
                    archive.writestr(info, "")
                """));
        assertThat(get("m").files()).containsOnlyKeys("in/é/a.csv", "in/mixed/b.csv", "top.csv");
        byte[] climbing =
                pack("zip", "info = zipfile.ZipInfo('..\\\\up'); info.create_system = 0; archive.writestr(info, '')");
        refusal(Reason.INVALID, () -> putArchive(artifacts, climbing)).contains("'../up' has");
    }

    @Test
    void whatIsNoArchiveIsOneFileAsItCame() throws Exception {
        byte[] workbook = pack("zip", "add('xl/workbook.xml'); add('_rels/.rels'); add('[Content_Types].xml')");
        byte[] zip = pack("zip", "add('a.npy'); add('b.npy')");
        Map<String, byte[]> files = Map.of(
                "März.csv", "a;b\r\n".repeat(500).getBytes(UTF_8),
                "keys.tsv", "PK\tname\n".getBytes(UTF_8),
                "rows.csv.gz", run(temp, "sh", "-c", "seq 1000 | gzip"),
                "disk.iso", ("\0".repeat(32769) + "CD001").getBytes(UTF_8),
                "mask.gz", run(temp, "sh", "-c", "(head -c 1024 /dev/zero; echo 1) | gzip"),
                "book.xlsx", workbook,
                "sheet.ods", pack("zip", "add('mimetype'); add('META-INF/manifest.xml')"),
                "arrays.npz", zip);
        for (var file : files.entrySet()) {
            putNamed(file.getKey(), file.getValue());
            assertHoldsOnly(file.getKey(), file.getValue());
        }
        putArchive(artifacts, workbook);
        assertHoldsOnly("m", workbook);
        artifacts.putFile(new ByteArrayInputStream(zip), "kept.zip", "m", Progress.NONE);
        assertHoldsOnly("kept.zip", zip);
        refusal(Reason.INVALID, () -> artifacts.putFile(new ByteArrayInputStream(zip), "._a", "m", Progress.NONE))
                .contains("'._a' is one that a put skips");
        putNamed("book.zip", workbook);
        assertThat(get("m").files()).hasSize(3);
    }

    private void assertHoldsOnly(String name, byte[] content) throws IOException {
        assertThat(get("m").files()).containsOnlyKeys(name);
        try (var stored = get("m").resolved.files.firstEntry().getValue().open()) {
            assertThat(stored).hasBinaryContent(content);
        }
    }

    private void putNamed(String name, byte[] content) {
        artifacts.putArchiveOrFile(new ByteArrayInputStream(content), name, "m", Progress.NONE);
    }

    private static void putArchive(Artifacts into, byte[] archive) {
        into.putArchive(new ByteArrayInputStream(archive), "m", Progress.NONE);
    }

    private byte[] pack(String kind, String entries) throws Exception {
        String script = "KIND = '%s'\n%s%s\narchive.close()\nsys.stdout.buffer.write(out.getvalue())"
                .formatted(kind, PACKERS, entries);
        return run(temp, "/usr/bin/python3", "-c", script);
    }

    private static byte[] run(Path folder, String... command) throws IOException, InterruptedException {
        Process process = new ProcessBuilder(command).directory(folder.toFile()).start();
        byte[] output = process.getInputStream().readAllBytes();
        String errors = new String(process.getErrorStream().readAllBytes(), UTF_8);
        assertThat(process.waitFor()).as(errors).isZero();
        return output;
    }
}
