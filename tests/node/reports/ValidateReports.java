import com.pixelmed.dicom.AttributeList;
import com.pixelmed.validate.DicomSRValidator;

/** PixelMed's command takes one file and spends seconds compiling its rules. This takes many. */
public class ValidateReports {
    public static void main(String[] paths) throws Exception {
        DicomSRValidator validator = new DicomSRValidator();
        validator.setOptionCheckContentItemOrder(true);
        validator.setOptionCheckTemplateID(true);
        for (String path : paths) {
            AttributeList attributes = new AttributeList();
            attributes.read(path);
            System.out.println("FILE " + path);
            System.out.println(validator.validate(attributes));
        }
    }
}
