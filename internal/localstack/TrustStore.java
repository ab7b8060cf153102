import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;

/** Converts a PEM bundle to a Java trust store. Arguments: BUNDLE STORE PASSWORD */
public class TrustStore {
    public static void main(String[] args) throws Exception {
        var store = KeyStore.getInstance("PKCS12");
        store.load(null, null);
        try (var in = new FileInputStream(args[0]); var out = new FileOutputStream(args[1])) {
            for (var certificate : CertificateFactory.getInstance("X.509").generateCertificates(in)) {
                store.setCertificateEntry("authority-" + store.size(), certificate);
            }
            store.store(out, args[2].toCharArray());
        }
    }
}
