-- Phantom studies with reviews, deliveries, users and a token, as release 0.2.0 stored them. Never edit this file.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('2');
CREATE TABLE api_tokens (
	name TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	expires_at DATETIME NOT NULL, 
	PRIMARY KEY (name), 
	UNIQUE (digest)
);
INSERT INTO "api_tokens" VALUES('ris','32daf6e026728b9c34bd5a851fc4667366d76aadce8f48567160397ce013e0d9','2027-01-02 12:29:21.861955','2126-12-09 12:29:21.861376');
CREATE TABLE archive_studies (
	uid TEXT NOT NULL, 
	silent BOOLEAN NOT NULL, 
	retrieved BOOLEAN NOT NULL, 
	PRIMARY KEY (uid)
);
CREATE TABLE audit (
	id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	actor TEXT NOT NULL, 
	action TEXT NOT NULL, 
	study_id INTEGER, 
	detail TEXT NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(study_id) REFERENCES studies (id)
);
INSERT INTO "audit" VALUES(1,'2027-01-02 12:29:16.858310','DEMOPACS@127.0.0.1','sent',1,'1.2.826.0.1.3680043.8.498.77550426263739416831323652995659255828');
INSERT INTO "audit" VALUES(2,'2027-01-02 12:29:16.907533','DEMOPACS@127.0.0.1','sent',1,'1.2.826.0.1.3680043.8.498.88372228567659335478226970511035322219');
INSERT INTO "audit" VALUES(3,'2027-01-02 12:29:16.951915','DEMOPACS@127.0.0.1','sent',1,'1.2.826.0.1.3680043.8.498.13336261247363655627260300715910610043');
INSERT INTO "audit" VALUES(4,'2027-01-02 12:29:16.987816','DEMOPACS@127.0.0.1','sent',1,'1.2.826.0.1.3680043.8.498.51669868981907849868021771225346452167');
INSERT INTO "audit" VALUES(5,'2027-01-02 12:29:18.474519','pacs','received',1,'sr 2.25.220670017247124109291094936143500884626');
INSERT INTO "audit" VALUES(6,'2027-01-02 12:29:18.479679','pacs','received',1,'cad 2.25.166178318009241577466517172242362021627');
INSERT INTO "audit" VALUES(7,'2027-01-02 12:29:18.480357','pacs','received',1,'summary 2.25.313008485834012656005687127101493346614');
INSERT INTO "audit" VALUES(8,'2027-01-02 12:29:18.526118','ris','received',1,'hl7 result 1');
INSERT INTO "audit" VALUES(9,'2027-01-02 12:29:18.789329','ann','reviewed',1,'density: d');
INSERT INTO "audit" VALUES(10,'2027-01-02 12:29:19.015217','pacs','received',1,'sr 2.25.87290094993038190746543045204828163265');
INSERT INTO "audit" VALUES(11,'2027-01-02 12:29:19.017458','pacs','received',1,'cad 2.25.98729110030068468159844426882123149177');
INSERT INTO "audit" VALUES(12,'2027-01-02 12:29:19.020603','pacs','received',1,'summary 2.25.70791171337681003761043374587845086819');
INSERT INTO "audit" VALUES(13,'2027-01-02 12:29:19.043244','ris','received',1,'hl7 result 2');
INSERT INTO "audit" VALUES(14,'2027-01-02 12:29:19.116021','DEMOPACS@127.0.0.1','sent',2,'1.2.826.0.1.3680043.8.498.64531279400246357110898913992126348379');
INSERT INTO "audit" VALUES(15,'2027-01-02 12:29:19.605266','pacs','received',2,'sr 2.25.128385435109827753920094767293191506740');
INSERT INTO "audit" VALUES(16,'2027-01-02 12:29:19.605839','pacs','received',2,'summary 2.25.177443145192441167087774530384629185181');
INSERT INTO "audit" VALUES(17,'2027-01-02 12:29:19.620683','ris','received',2,'hl7 result 3');
INSERT INTO "audit" VALUES(18,'2027-01-02 12:29:19.910268','ann','reviewed',2,'lesion: benign');
INSERT INTO "audit" VALUES(19,'2027-01-02 12:29:20.000774','pacs','received',2,'sr 2.25.263008885393874655279183526245533762286');
INSERT INTO "audit" VALUES(20,'2027-01-02 12:29:20.001363','pacs','received',2,'summary 2.25.32655667463262276956333528595663012779');
INSERT INTO "audit" VALUES(21,'2027-01-02 12:29:20.012787','ris','received',2,'hl7 result 4');
INSERT INTO "audit" VALUES(22,'2027-01-02 12:29:20.145286','DEMOPACS@127.0.0.1','sent',3,'1.2.826.0.1.3680043.8.498.41165234852927622508519075245730838233');
INSERT INTO "audit" VALUES(23,'2027-01-02 12:29:20.432623','pacs','received',3,'sr 2.25.282047622875337812482224968814775301144');
INSERT INTO "audit" VALUES(24,'2027-01-02 12:29:20.433388','pacs','received',3,'cad 2.25.270783532608324138900191962535125236682');
INSERT INTO "audit" VALUES(25,'2027-01-02 12:29:20.433808','pacs','received',3,'summary 2.25.284506823094239947800074551074347250589');
INSERT INTO "audit" VALUES(26,'2027-01-02 12:29:20.444048','ris','received',3,'hl7 result 5');
INSERT INTO "audit" VALUES(27,'2027-01-02 12:29:20.526019','ann','reviewed',3,'density: a');
INSERT INTO "audit" VALUES(28,'2027-01-02 12:29:20.689840','pacs','received',3,'sr 2.25.233479306506498226175850957298552586246');
INSERT INTO "audit" VALUES(29,'2027-01-02 12:29:20.690697','pacs','received',3,'cad 2.25.41112849278844964566239004440563872072');
INSERT INTO "audit" VALUES(30,'2027-01-02 12:29:20.691260','pacs','received',3,'summary 2.25.174977986308105869156406023930940696623');
INSERT INTO "audit" VALUES(31,'2027-01-02 12:29:20.713488','ris','received',3,'hl7 result 6');
INSERT INTO "audit" VALUES(32,'2027-01-02 12:29:20.757603','DEMOPACS@127.0.0.1','sent',3,'1.2.826.0.1.3680043.8.498.11601492360454301591474975248432454220');
INSERT INTO "audit" VALUES(33,'2027-01-02 12:29:20.938147','DEMOPACS@127.0.0.1','sent',4,'1.2.826.0.1.3680043.8.498.94344335752824203370742205839533825346');
INSERT INTO "audit" VALUES(34,'2027-01-02 12:29:21.285445','ris','received',4,'hl7 result 8');
INSERT INTO "audit" VALUES(35,'2027-01-02 12:29:21.586776','senonode','added-user',NULL,'ann');
INSERT INTO "audit" VALUES(36,'2027-01-02 12:29:21.850899','senonode','added-user',NULL,'vic');
INSERT INTO "audit" VALUES(37,'2027-01-02 12:29:21.862129','shell:root','added-token',NULL,'ris');
INSERT INTO "audit" VALUES(38,'2027-01-02 12:29:21.876347','retention','deleted',1,'');
INSERT INTO "audit" VALUES(39,'2027-01-02 12:29:21.885191','retention','deleted',2,'');
INSERT INTO "audit" VALUES(40,'2027-01-02 12:29:21.893659','retention','deleted',3,'');
INSERT INTO "audit" VALUES(41,'2027-01-02 12:29:21.898309','retention','deleted',4,'');
CREATE TABLE deliveries (
	id INTEGER NOT NULL, 
	study_id INTEGER NOT NULL, 
	result_id INTEGER NOT NULL, 
	report_id INTEGER, 
	destination TEXT NOT NULL, 
	topic TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	state TEXT NOT NULL, 
	attempts INTEGER NOT NULL, 
	queued_at DATETIME NOT NULL, 
	due_at DATETIME NOT NULL, 
	delivered_at DATETIME, 
	error TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(report_id) REFERENCES reports (id), 
	FOREIGN KEY(result_id) REFERENCES results (id), 
	FOREIGN KEY(study_id) REFERENCES studies (id)
);
INSERT INTO "deliveries" VALUES(1,1,1,2,'pacs','density','sr','delivered',1,'2027-01-02 12:29:18.288633','2027-01-02 12:29:18.288633','2027-01-02 12:29:18.474139',NULL);
INSERT INTO "deliveries" VALUES(2,1,1,3,'pacs','density','cad','delivered',1,'2027-01-02 12:29:18.288633','2027-01-02 12:29:18.288633','2027-01-02 12:29:18.475293',NULL);
INSERT INTO "deliveries" VALUES(3,1,1,1,'pacs','density','summary','delivered',1,'2027-01-02 12:29:18.288633','2027-01-02 12:29:18.288633','2027-01-02 12:29:18.480207',NULL);
INSERT INTO "deliveries" VALUES(4,1,1,NULL,'ris','density','hl7','delivered',1,'2027-01-02 12:29:18.288633','2027-01-02 12:29:18.288633','2027-01-02 12:29:18.525824',NULL);
INSERT INTO "deliveries" VALUES(5,1,2,5,'pacs','density','sr','delivered',1,'2027-01-02 12:29:18.788298','2027-01-02 12:29:18.788298','2027-01-02 12:29:19.014854',NULL);
INSERT INTO "deliveries" VALUES(6,1,2,6,'pacs','density','cad','delivered',1,'2027-01-02 12:29:18.788298','2027-01-02 12:29:18.788298','2027-01-02 12:29:19.016251',NULL);
INSERT INTO "deliveries" VALUES(7,1,2,4,'pacs','density','summary','delivered',1,'2027-01-02 12:29:18.788298','2027-01-02 12:29:18.788298','2027-01-02 12:29:19.020408',NULL);
INSERT INTO "deliveries" VALUES(8,1,2,NULL,'ris','density','hl7','delivered',1,'2027-01-02 12:29:18.788298','2027-01-02 12:29:18.788298','2027-01-02 12:29:19.042452',NULL);
INSERT INTO "deliveries" VALUES(9,2,3,8,'pacs','lesion','sr','delivered',1,'2027-01-02 12:29:19.521686','2027-01-02 12:29:19.521686','2027-01-02 12:29:19.604912',NULL);
INSERT INTO "deliveries" VALUES(10,2,3,7,'pacs','lesion','summary','delivered',1,'2027-01-02 12:29:19.521686','2027-01-02 12:29:19.521686','2027-01-02 12:29:19.605703',NULL);
INSERT INTO "deliveries" VALUES(11,2,3,NULL,'ris','lesion','hl7','delivered',1,'2027-01-02 12:29:19.521686','2027-01-02 12:29:19.521686','2027-01-02 12:29:19.620490',NULL);
INSERT INTO "deliveries" VALUES(12,2,4,10,'pacs','lesion','sr','delivered',1,'2027-01-02 12:29:19.909267','2027-01-02 12:29:19.909267','2027-01-02 12:29:20.000396',NULL);
INSERT INTO "deliveries" VALUES(13,2,4,9,'pacs','lesion','summary','delivered',1,'2027-01-02 12:29:19.909267','2027-01-02 12:29:19.909267','2027-01-02 12:29:20.001227',NULL);
INSERT INTO "deliveries" VALUES(14,2,4,NULL,'ris','lesion','hl7','delivered',1,'2027-01-02 12:29:19.909267','2027-01-02 12:29:19.909267','2027-01-02 12:29:20.012569',NULL);
INSERT INTO "deliveries" VALUES(15,3,5,12,'pacs','density','sr','delivered',1,'2027-01-02 12:29:20.272670','2027-01-02 12:29:20.272670','2027-01-02 12:29:20.431114',NULL);
INSERT INTO "deliveries" VALUES(16,3,5,13,'pacs','density','cad','delivered',1,'2027-01-02 12:29:20.272670','2027-01-02 12:29:20.272670','2027-01-02 12:29:20.433172',NULL);
INSERT INTO "deliveries" VALUES(17,3,5,11,'pacs','density','summary','delivered',1,'2027-01-02 12:29:20.272670','2027-01-02 12:29:20.272670','2027-01-02 12:29:20.433681',NULL);
INSERT INTO "deliveries" VALUES(18,3,5,NULL,'ris','density','hl7','delivered',1,'2027-01-02 12:29:20.272670','2027-01-02 12:29:20.272670','2027-01-02 12:29:20.443141',NULL);
INSERT INTO "deliveries" VALUES(19,3,6,15,'pacs','density','sr','delivered',1,'2027-01-02 12:29:20.525048','2027-01-02 12:29:20.525048','2027-01-02 12:29:20.689416',NULL);
INSERT INTO "deliveries" VALUES(20,3,6,16,'pacs','density','cad','delivered',1,'2027-01-02 12:29:20.525048','2027-01-02 12:29:20.525048','2027-01-02 12:29:20.690424',NULL);
INSERT INTO "deliveries" VALUES(21,3,6,14,'pacs','density','summary','delivered',1,'2027-01-02 12:29:20.525048','2027-01-02 12:29:20.525048','2027-01-02 12:29:20.691104',NULL);
INSERT INTO "deliveries" VALUES(22,3,6,NULL,'ris','density','hl7','delivered',1,'2027-01-02 12:29:20.525048','2027-01-02 12:29:20.525048','2027-01-02 12:29:20.713144',NULL);
INSERT INTO "deliveries" VALUES(23,4,8,18,'pacs','lesion','sr','failed',1,'2027-01-02 12:29:21.150353','2027-01-02 12:29:22.267123',NULL,'The destination answered with status 0xA700.');
INSERT INTO "deliveries" VALUES(24,4,8,17,'pacs','lesion','summary','failed',1,'2027-01-02 12:29:21.150353','2027-01-02 12:29:22.272126',NULL,'The destination answered with status 0xA700.');
INSERT INTO "deliveries" VALUES(25,4,8,NULL,'ris','lesion','hl7','delivered',1,'2027-01-02 12:29:21.150353','2027-01-02 12:29:21.150353','2027-01-02 12:29:21.285114',NULL);
CREATE TABLE executors (
	id TEXT NOT NULL, 
	seen_at DATETIME NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE images (
	id INTEGER NOT NULL, 
	study_id INTEGER, 
	sop_class_uid TEXT NOT NULL, 
	sop_instance_uid TEXT NOT NULL, 
	patient_id TEXT NOT NULL, 
	sender TEXT NOT NULL, 
	received_at DATETIME NOT NULL, 
	file TEXT, 
	breast_declared BOOLEAN NOT NULL, 
	eligible BOOLEAN NOT NULL, 
	topic TEXT, 
	projection TEXT, 
	status TEXT NOT NULL, 
	reason_code TEXT, 
	reason TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(study_id) REFERENCES studies (id)
);
INSERT INTO "images" VALUES(1,1,'1.2.840.10008.5.1.4.1.1.1.2','1.2.826.0.1.3680043.8.498.77550426263739416831323652995659255828','PHANTOM-1','DEMOPACS','2027-01-02 12:29:16.832324',NULL,0,1,'density','RCC','analysed',NULL,NULL);
INSERT INTO "images" VALUES(2,1,'1.2.840.10008.5.1.4.1.1.1.2','1.2.826.0.1.3680043.8.498.88372228567659335478226970511035322219','PHANTOM-1','DEMOPACS','2027-01-02 12:29:16.891748',NULL,0,1,'density','LCC','analysed',NULL,NULL);
INSERT INTO "images" VALUES(3,1,'1.2.840.10008.5.1.4.1.1.1.2','1.2.826.0.1.3680043.8.498.13336261247363655627260300715910610043','PHANTOM-1','DEMOPACS','2027-01-02 12:29:16.943681',NULL,0,1,'density','RMLO','analysed',NULL,NULL);
INSERT INTO "images" VALUES(4,1,'1.2.840.10008.5.1.4.1.1.1.2','1.2.826.0.1.3680043.8.498.51669868981907849868021771225346452167','PHANTOM-1','DEMOPACS','2027-01-02 12:29:16.983693',NULL,0,1,'density','LMLO','analysed',NULL,NULL);
INSERT INTO "images" VALUES(5,2,'1.2.840.10008.5.1.4.1.1.6.1','1.2.826.0.1.3680043.8.498.64531279400246357110898913992126348379','PHANTOM-2','DEMOPACS','2027-01-02 12:29:19.109805',NULL,0,1,'lesion',NULL,'analysed',NULL,NULL);
INSERT INTO "images" VALUES(6,3,'1.2.840.10008.5.1.4.1.1.1.2','1.2.826.0.1.3680043.8.498.41165234852927622508519075245730838233','PHANTOM-3','DEMOPACS','2027-01-02 12:29:20.137777',NULL,0,1,'density','RCC','analysed',NULL,NULL);
INSERT INTO "images" VALUES(7,3,'1.2.840.10008.5.1.4.1.1.1.2','1.2.826.0.1.3680043.8.498.11601492360454301591474975248432454220','PHANTOM-3','DEMOPACS','2027-01-02 12:29:20.755461',NULL,0,1,'density','LCC','analysed',NULL,NULL);
INSERT INTO "images" VALUES(8,4,'1.2.840.10008.5.1.4.1.1.6.1','1.2.826.0.1.3680043.8.498.94344335752824203370742205839533825346','PHANTOM-4','DEMOPACS','2027-01-02 12:29:20.932585',NULL,0,1,'lesion',NULL,'analysed',NULL,NULL);
CREATE TABLE login_attempts (
	id INTEGER NOT NULL, 
	name_digest TEXT NOT NULL, 
	address TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE logins (
	digest TEXT NOT NULL, 
	user_name TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	seen_at DATETIME NOT NULL, 
	PRIMARY KEY (digest), 
	FOREIGN KEY(user_name) REFERENCES users (name) ON DELETE CASCADE
);
CREATE TABLE reports (
	id INTEGER NOT NULL, 
	result_id INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	sop_class_uid TEXT NOT NULL, 
	sop_instance_uid TEXT NOT NULL, 
	series_instance_uid TEXT NOT NULL, 
	file TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(result_id) REFERENCES results (id)
);
INSERT INTO "reports" VALUES(1,1,'summary','1.2.840.10008.5.1.4.1.1.7','2.25.313008485834012656005687127101493346614','2.25.266443060200104043378597401386848919974',NULL);
INSERT INTO "reports" VALUES(2,1,'sr','1.2.840.10008.5.1.4.1.1.88.33','2.25.220670017247124109291094936143500884626','2.25.10781461754358471737996436108438647705',NULL);
INSERT INTO "reports" VALUES(3,1,'cad','1.2.840.10008.5.1.4.1.1.88.50','2.25.166178318009241577466517172242362021627','2.25.162648420435807112332819450473889858536',NULL);
INSERT INTO "reports" VALUES(4,2,'summary','1.2.840.10008.5.1.4.1.1.7','2.25.70791171337681003761043374587845086819','2.25.9968745947618164589032768723020184205',NULL);
INSERT INTO "reports" VALUES(5,2,'sr','1.2.840.10008.5.1.4.1.1.88.33','2.25.87290094993038190746543045204828163265','2.25.153267121365365503568216070380827859482',NULL);
INSERT INTO "reports" VALUES(6,2,'cad','1.2.840.10008.5.1.4.1.1.88.50','2.25.98729110030068468159844426882123149177','2.25.169449154631548843344448655213328119237',NULL);
INSERT INTO "reports" VALUES(7,3,'summary','1.2.840.10008.5.1.4.1.1.7','2.25.177443145192441167087774530384629185181','2.25.4130542920012242652311415373863757662',NULL);
INSERT INTO "reports" VALUES(8,3,'sr','1.2.840.10008.5.1.4.1.1.88.33','2.25.128385435109827753920094767293191506740','2.25.280784147122809822450189482728011457707',NULL);
INSERT INTO "reports" VALUES(9,4,'summary','1.2.840.10008.5.1.4.1.1.7','2.25.32655667463262276956333528595663012779','2.25.314067298992595769672190203692262044039',NULL);
INSERT INTO "reports" VALUES(10,4,'sr','1.2.840.10008.5.1.4.1.1.88.33','2.25.263008885393874655279183526245533762286','2.25.244850222380172673846015618361229604611',NULL);
INSERT INTO "reports" VALUES(11,5,'summary','1.2.840.10008.5.1.4.1.1.7','2.25.284506823094239947800074551074347250589','2.25.239746783502000978544096137521503606862',NULL);
INSERT INTO "reports" VALUES(12,5,'sr','1.2.840.10008.5.1.4.1.1.88.33','2.25.282047622875337812482224968814775301144','2.25.105415806686385978475907374238596797274',NULL);
INSERT INTO "reports" VALUES(13,5,'cad','1.2.840.10008.5.1.4.1.1.88.50','2.25.270783532608324138900191962535125236682','2.25.338808947824302456482182944535437098126',NULL);
INSERT INTO "reports" VALUES(14,6,'summary','1.2.840.10008.5.1.4.1.1.7','2.25.174977986308105869156406023930940696623','2.25.197402151573792483288853354348140121068',NULL);
INSERT INTO "reports" VALUES(15,6,'sr','1.2.840.10008.5.1.4.1.1.88.33','2.25.233479306506498226175850957298552586246','2.25.40098609573381325829900716575915443584',NULL);
INSERT INTO "reports" VALUES(16,6,'cad','1.2.840.10008.5.1.4.1.1.88.50','2.25.41112849278844964566239004440563872072','2.25.276339381885339626229105791142686351131',NULL);
INSERT INTO "reports" VALUES(17,8,'summary','1.2.840.10008.5.1.4.1.1.7','2.25.57162040927217843099223073841272830435','2.25.52016826112883475604527247289915348154','d5bd4fb58e53abbab45eb6f0614db2ba');
INSERT INTO "reports" VALUES(18,8,'sr','1.2.840.10008.5.1.4.1.1.88.33','2.25.97652505734940707098665892859545494213','2.25.138246552753395655147955437298380106734','4937d071c41b262bfa6a60e561a790cf');
CREATE TABLE results (
	id INTEGER NOT NULL, 
	study_id INTEGER NOT NULL, 
	topic TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	announced BOOLEAN NOT NULL, 
	review_json TEXT, 
	assessment_json TEXT NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(study_id) REFERENCES studies (id)
);
INSERT INTO "results" VALUES(1,1,'density','b6552d1bf69d6903b5d6c8ec0415d3ad9b6d662c6859c531993fc71fe1c220dd','2027-01-02 12:29:18.288633',1,NULL,'{"study_instance_uid":"1.2.826.0.1.3680043.8.498.87405723026634174291408732333996985983","subject":{"patient_id":"PHANTOM-1","issuer":"","name":"PHANTOM^Number 1","birth_date":"1970-01-01","sex":"F","accession_number":"PHMG1","study_date":"2026-01-05"},"images":[{"name":"1.2.826.0.1.3680043.8.498.77550426263739416831323652995659255828","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.1.2","sop_instance_uid":"1.2.826.0.1.3680043.8.498.77550426263739416831323652995659255828","series_instance_uid":"1.2.826.0.1.3680043.8.498.98910431645592041010631590052449401367"},"status":"analysed","reason":null,"topic":"density","scanner":"Synthetic Phantom generator","laterality":"R","rows":574,"columns":478,"frame_number":null,"view":{"laterality":"R","view":"CC","rois":[{"left":340.0,"top":288.5,"width":64.0,"height":63.86},{"left":276.0,"top":288.5,"width":64.0,"height":63.86},{"left":340.0,"top":224.64,"width":64.0,"height":63.86},{"left":276.0,"top":224.64,"width":64.0,"height":63.86}],"breast":{"left":197.0,"top":57.0,"width":281.0,"height":461.0},"density":{"category":"c","probabilities":[0.001370458842995137,0.05866429514766536,0.5580834839646628,0.3818817620446767],"score":3.320476549211021},"raw_score":3.0591048842134962},"scan":null},{"name":"1.2.826.0.1.3680043.8.498.88372228567659335478226970511035322219","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.1.2","sop_instance_uid":"1.2.826.0.1.3680043.8.498.88372228567659335478226970511035322219","series_instance_uid":"1.2.826.0.1.3680043.8.498.98910431645592041010631590052449401367"},"status":"analysed","reason":null,"topic":"density","scanner":"Synthetic Phantom generator","laterality":"L","rows":574,"columns":478,"frame_number":null,"view":{"laterality":"L","view":"CC","rois":[{"left":70.0,"top":222.64,"width":64.0,"height":63.86},{"left":134.0,"top":222.64,"width":64.0,"height":63.86},{"left":70.0,"top":286.5,"width":64.0,"height":63.86},{"left":134.0,"top":286.5,"width":64.0,"height":63.86}],"breast":{"left":0.0,"top":57.0,"width":273.0,"height":461.0},"density":{"category":"d","probabilities":[0.0005174858537587701,0.023011964466680968,0.35560968685573424,0.620860862823826],"score":3.5968139266496273},"raw_score":3.25523616682787},"scan":null},{"name":"1.2.826.0.1.3680043.8.498.13336261247363655627260300715910610043","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.1.2","sop_instance_uid":"1.2.826.0.1.3680043.8.498.13336261247363655627260300715910610043","series_instance_uid":"1.2.826.0.1.3680043.8.498.98910431645592041010631590052449401367"},"status":"analysed","reason":null,"topic":"density","scanner":"Synthetic Phantom generator","laterality":"R","rows":574,"columns":478,"frame_number":null,"view":{"laterality":"R","view":"MLO","rois":[{"left":348.0,"top":314.41,"width":64.0,"height":63.88},{"left":284.0,"top":314.41,"width":64.0,"height":63.88},{"left":348.0,"top":378.29,"width":64.0,"height":63.89},{"left":284.0,"top":378.29,"width":64.0,"height":63.89}],"breast":{"left":200.0,"top":0.0,"width":278.0,"height":536.0},"density":{"category":"c","probabilities":[0.0022928801684070077,0.09432934577603258,0.6338768164377907,0.2695009576177697],"score":3.170585851504923},"raw_score":2.9553649946424176},"scan":null},{"name":"1.2.826.0.1.3680043.8.498.51669868981907849868021771225346452167","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.1.2","sop_instance_uid":"1.2.826.0.1.3680043.8.498.51669868981907849868021771225346452167","series_instance_uid":"1.2.826.0.1.3680043.8.498.98910431645592041010631590052449401367"},"status":"analysed","reason":null,"topic":"density","scanner":"Synthetic Phantom generator","laterality":"L","rows":574,"columns":478,"frame_number":null,"view":{"laterality":"L","view":"MLO","rois":[{"left":60.0,"top":318.41,"width":64.0,"height":63.88},{"left":124.0,"top":318.41,"width":64.0,"height":63.88},{"left":60.0,"top":382.29,"width":64.0,"height":63.88},{"left":124.0,"top":382.29,"width":64.0,"height":63.88}],"breast":{"left":0.0,"top":0.0,"width":259.0,"height":536.0},"density":{"category":"c","probabilities":[0.0024680250802000536,0.10078909983996542,0.6415187142201096,0.2552241608597249],"score":3.1494990108593592},"raw_score":2.9405189004347294},"scan":null}],"density":{"density":{"category":"c","probabilities":[0.0014157324757373413,0.06048217000463296,0.5638728456505725,0.3742292518690572],"score":3.3109156169129497},"left":{"category":"c","probabilities":[0.001130529116913026,0.048908418004429466,0.5216801919887715,0.428280860889886],"score":3.3771113846516303},"right":{"category":"c","probabilities":[0.0017727575980774901,0.07456874730700869,0.6005148993290228,0.3231435957658911],"score":3.2450293332627274},"raw_score":3.0525562365296284,"borderline":null,"sides_disagree":false,"provenance":{"model":"density-1c49b6335e30","calibration":null}},"alarm":null}');
INSERT INTO "results" VALUES(2,1,'density','b6552d1bf69d6903b5d6c8ec0415d3ad9b6d662c6859c531993fc71fe1c220dd','2027-01-02 12:29:18.788298',1,'{"reader":"Reader^Ann","organization":"Example","reviewed_at":"2027-01-02T12:29:18.530208Z","category":"d","impression":null,"edits":{"rois":{},"outlines":{},"frame_numbers":{}},"adjusted":null}','{"study_instance_uid":"1.2.826.0.1.3680043.8.498.87405723026634174291408732333996985983","subject":{"patient_id":"PHANTOM-1","issuer":"","name":"PHANTOM^Number 1","birth_date":"1970-01-01","sex":"F","accession_number":"PHMG1","study_date":"2026-01-05"},"images":[{"name":"1.2.826.0.1.3680043.8.498.77550426263739416831323652995659255828","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.1.2","sop_instance_uid":"1.2.826.0.1.3680043.8.498.77550426263739416831323652995659255828","series_instance_uid":"1.2.826.0.1.3680043.8.498.98910431645592041010631590052449401367"},"status":"analysed","reason":null,"topic":"density","scanner":"Synthetic Phantom generator","laterality":"R","rows":574,"columns":478,"frame_number":null,"view":{"laterality":"R","view":"CC","rois":[{"left":340.0,"top":288.5,"width":64.0,"height":63.86},{"left":276.0,"top":288.5,"width":64.0,"height":63.86},{"left":340.0,"top":224.64,"width":64.0,"height":63.86},{"left":276.0,"top":224.64,"width":64.0,"height":63.86}],"breast":{"left":197.0,"top":57.0,"width":281.0,"height":461.0},"density":{"category":"c","probabilities":[0.001370458842995137,0.05866429514766536,0.5580834839646628,0.3818817620446767],"score":3.320476549211021},"raw_score":3.0591048842134962},"scan":null},{"name":"1.2.826.0.1.3680043.8.498.88372228567659335478226970511035322219","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.1.2","sop_instance_uid":"1.2.826.0.1.3680043.8.498.88372228567659335478226970511035322219","series_instance_uid":"1.2.826.0.1.3680043.8.498.98910431645592041010631590052449401367"},"status":"analysed","reason":null,"topic":"density","scanner":"Synthetic Phantom generator","laterality":"L","rows":574,"columns":478,"frame_number":null,"view":{"laterality":"L","view":"CC","rois":[{"left":70.0,"top":222.64,"width":64.0,"height":63.86},{"left":134.0,"top":222.64,"width":64.0,"height":63.86},{"left":70.0,"top":286.5,"width":64.0,"height":63.86},{"left":134.0,"top":286.5,"width":64.0,"height":63.86}],"breast":{"left":0.0,"top":57.0,"width":273.0,"height":461.0},"density":{"category":"d","probabilities":[0.0005174858537587701,0.023011964466680968,0.35560968685573424,0.620860862823826],"score":3.5968139266496273},"raw_score":3.25523616682787},"scan":null},{"name":"1.2.826.0.1.3680043.8.498.13336261247363655627260300715910610043","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.1.2","sop_instance_uid":"1.2.826.0.1.3680043.8.498.13336261247363655627260300715910610043","series_instance_uid":"1.2.826.0.1.3680043.8.498.98910431645592041010631590052449401367"},"status":"analysed","reason":null,"topic":"density","scanner":"Synthetic Phantom generator","laterality":"R","rows":574,"columns":478,"frame_number":null,"view":{"laterality":"R","view":"MLO","rois":[{"left":348.0,"top":314.41,"width":64.0,"height":63.88},{"left":284.0,"top":314.41,"width":64.0,"height":63.88},{"left":348.0,"top":378.29,"width":64.0,"height":63.89},{"left":284.0,"top":378.29,"width":64.0,"height":63.89}],"breast":{"left":200.0,"top":0.0,"width":278.0,"height":536.0},"density":{"category":"c","probabilities":[0.0022928801684070077,0.09432934577603258,0.6338768164377907,0.2695009576177697],"score":3.170585851504923},"raw_score":2.9553649946424176},"scan":null},{"name":"1.2.826.0.1.3680043.8.498.51669868981907849868021771225346452167","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.1.2","sop_instance_uid":"1.2.826.0.1.3680043.8.498.51669868981907849868021771225346452167","series_instance_uid":"1.2.826.0.1.3680043.8.498.98910431645592041010631590052449401367"},"status":"analysed","reason":null,"topic":"density","scanner":"Synthetic Phantom generator","laterality":"L","rows":574,"columns":478,"frame_number":null,"view":{"laterality":"L","view":"MLO","rois":[{"left":60.0,"top":318.41,"width":64.0,"height":63.88},{"left":124.0,"top":318.41,"width":64.0,"height":63.88},{"left":60.0,"top":382.29,"width":64.0,"height":63.88},{"left":124.0,"top":382.29,"width":64.0,"height":63.88}],"breast":{"left":0.0,"top":0.0,"width":259.0,"height":536.0},"density":{"category":"c","probabilities":[0.0024680250802000536,0.10078909983996542,0.6415187142201096,0.2552241608597249],"score":3.1494990108593592},"raw_score":2.9405189004347294},"scan":null}],"density":{"density":{"category":"c","probabilities":[0.0014157324757373413,0.06048217000463296,0.5638728456505725,0.3742292518690572],"score":3.3109156169129497},"left":{"category":"c","probabilities":[0.001130529116913026,0.048908418004429466,0.5216801919887715,0.428280860889886],"score":3.3771113846516303},"right":{"category":"c","probabilities":[0.0017727575980774901,0.07456874730700869,0.6005148993290228,0.3231435957658911],"score":3.2450293332627274},"raw_score":3.0525562365296284,"borderline":null,"sides_disagree":false,"provenance":{"model":"density-1c49b6335e30","calibration":null}},"alarm":null}');
INSERT INTO "results" VALUES(3,2,'lesion','be936ffd03a061e519243b916a4da731bb91cd5b1f62ad00325cd7d08e154ffc','2027-01-02 12:29:19.521686',1,NULL,'{"study_instance_uid":"1.2.826.0.1.3680043.8.498.40174236180311658410102193531600010766","subject":{"patient_id":"PHANTOM-2","issuer":"","name":"PHANTOM^Number 2","birth_date":"1970-01-01","sex":"F","accession_number":"PHUS2","study_date":"2026-01-05"},"images":[{"name":"1.2.826.0.1.3680043.8.498.64531279400246357110898913992126348379","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.6.1","sop_instance_uid":"1.2.826.0.1.3680043.8.498.64531279400246357110898913992126348379","series_instance_uid":"1.2.826.0.1.3680043.8.498.10342381462413397779400178294073095530"},"status":"analysed","reason":null,"topic":"lesion","scanner":"Synthetic Phantom generator","laterality":"L","rows":480,"columns":640,"frame_number":null,"view":null,"scan":{"lesions":[{"outline":[[333.78,139.5],[329.1,138.15],[324.19,138.05],[319.37,139.04],[314.68,140.57],[309.92,141.79],[305.34,143.6],[301.36,146.41],[296.17,154.73],[292.27,157.42],[287.48,158.51],[282.6,158.88],[277.72,158.35],[268.4,155.35],[263.53,155.34],[259.71,158.24],[258.21,162.84],[258.41,167.75],[258.98,172.64],[258.12,177.49],[255.16,181.34],[251.71,184.85],[248.58,188.63],[246.3,192.96],[245.22,197.72],[245.0,212.48],[244.52,217.37],[242.23,231.94],[239.74,241.44],[239.86,246.27],[241.46,250.9],[244.01,255.09],[250.8,262.13],[252.23,266.75],[254.14,271.25],[257.43,274.86],[270.35,281.98],[274.92,283.78],[279.68,285.03],[284.51,285.65],[299.06,283.12],[303.98,283.02],[308.85,282.31],[313.58,281.0],[322.13,276.18],[329.93,270.19],[360.69,254.66],[365.23,252.76],[369.32,250.08],[371.32,245.66],[371.67,240.76],[371.15,235.87],[371.96,231.09],[373.48,226.41],[375.33,221.85],[376.21,217.03],[376.77,212.14],[376.6,207.26],[375.7,202.43],[375.22,197.58],[375.52,192.67],[375.32,187.81],[373.21,183.5],[369.05,181.55],[364.13,181.72],[359.24,181.5],[354.55,180.1],[350.46,177.41],[347.53,173.61],[346.32,168.89],[345.97,159.06],[345.49,154.16],[344.15,149.43],[341.68,145.19],[338.1,141.84]],"drawn_by_reader":false,"probability":0.960522769028979,"impression":"malignant","raw_score":2.5251162927961195,"size":{"long_axis_mm":13.578717120317727,"short_axis_mm":11.97282958475221,"depth_mm":7.840174129353235,"area_mm2":110.99913615782998},"shape":"irregular","orientation":"not parallel","margin":"not circumscribed"}],"scan_areas":[{"left":80.0,"top":48.0,"width":480.0,"height":402.0}],"frame":0,"provenance":{"model":"lesion-7cd5a39e2c33","calibration":null}}}],"density":null,"alarm":null}');
INSERT INTO "results" VALUES(4,2,'lesion','be936ffd03a061e519243b916a4da731bb91cd5b1f62ad00325cd7d08e154ffc','2027-01-02 12:29:19.909267',1,'{"reader":"Reader^Ann","organization":"Example","reviewed_at":"2027-01-02T12:29:19.624110Z","category":null,"impression":"benign","edits":{"rois":{},"outlines":{"1.2.826.0.1.3680043.8.498.64531279400246357110898913992126348379":[[[250.0,150.0],[390.0,150.0],[400.0,220.0],[320.0,270.0],[245.0,220.0]]]},"frame_numbers":{}},"adjusted":{"study_instance_uid":"1.2.826.0.1.3680043.8.498.40174236180311658410102193531600010766","subject":{"patient_id":"PHANTOM-2","issuer":"","name":"PHANTOM^Number 2","birth_date":"1970-01-01","sex":"F","accession_number":"PHUS2","study_date":"2026-01-05"},"images":[{"name":"1.2.826.0.1.3680043.8.498.64531279400246357110898913992126348379","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.6.1","sop_instance_uid":"1.2.826.0.1.3680043.8.498.64531279400246357110898913992126348379","series_instance_uid":"1.2.826.0.1.3680043.8.498.10342381462413397779400178294073095530"},"status":"analysed","reason":null,"topic":"lesion","scanner":"Synthetic Phantom generator","laterality":"L","rows":480,"columns":640,"frame_number":null,"view":null,"scan":{"lesions":[{"outline":[[250.0,150.0],[390.0,150.0],[400.0,220.0],[320.0,270.0],[245.0,220.0]],"drawn_by_reader":true,"probability":0.9576118183476581,"impression":"malignant","raw_score":2.4656716700609405,"size":{"long_axis_mm":14.411768682657446,"short_axis_mm":12.04487105450764,"depth_mm":8.880597014925375,"area_mm2":107.63966077457098},"shape":"irregular","orientation":"parallel","margin":"not circumscribed"}],"scan_areas":[{"left":80.0,"top":48.0,"width":480.0,"height":402.0}],"frame":0,"provenance":{"model":"lesion-7cd5a39e2c33","calibration":null}}}],"density":null,"alarm":null}}','{"study_instance_uid":"1.2.826.0.1.3680043.8.498.40174236180311658410102193531600010766","subject":{"patient_id":"PHANTOM-2","issuer":"","name":"PHANTOM^Number 2","birth_date":"1970-01-01","sex":"F","accession_number":"PHUS2","study_date":"2026-01-05"},"images":[{"name":"1.2.826.0.1.3680043.8.498.64531279400246357110898913992126348379","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.6.1","sop_instance_uid":"1.2.826.0.1.3680043.8.498.64531279400246357110898913992126348379","series_instance_uid":"1.2.826.0.1.3680043.8.498.10342381462413397779400178294073095530"},"status":"analysed","reason":null,"topic":"lesion","scanner":"Synthetic Phantom generator","laterality":"L","rows":480,"columns":640,"frame_number":null,"view":null,"scan":{"lesions":[{"outline":[[333.78,139.5],[329.1,138.15],[324.19,138.05],[319.37,139.04],[314.68,140.57],[309.92,141.79],[305.34,143.6],[301.36,146.41],[296.17,154.73],[292.27,157.42],[287.48,158.51],[282.6,158.88],[277.72,158.35],[268.4,155.35],[263.53,155.34],[259.71,158.24],[258.21,162.84],[258.41,167.75],[258.98,172.64],[258.12,177.49],[255.16,181.34],[251.71,184.85],[248.58,188.63],[246.3,192.96],[245.22,197.72],[245.0,212.48],[244.52,217.37],[242.23,231.94],[239.74,241.44],[239.86,246.27],[241.46,250.9],[244.01,255.09],[250.8,262.13],[252.23,266.75],[254.14,271.25],[257.43,274.86],[270.35,281.98],[274.92,283.78],[279.68,285.03],[284.51,285.65],[299.06,283.12],[303.98,283.02],[308.85,282.31],[313.58,281.0],[322.13,276.18],[329.93,270.19],[360.69,254.66],[365.23,252.76],[369.32,250.08],[371.32,245.66],[371.67,240.76],[371.15,235.87],[371.96,231.09],[373.48,226.41],[375.33,221.85],[376.21,217.03],[376.77,212.14],[376.6,207.26],[375.7,202.43],[375.22,197.58],[375.52,192.67],[375.32,187.81],[373.21,183.5],[369.05,181.55],[364.13,181.72],[359.24,181.5],[354.55,180.1],[350.46,177.41],[347.53,173.61],[346.32,168.89],[345.97,159.06],[345.49,154.16],[344.15,149.43],[341.68,145.19],[338.1,141.84]],"drawn_by_reader":false,"probability":0.960522769028979,"impression":"malignant","raw_score":2.5251162927961195,"size":{"long_axis_mm":13.578717120317727,"short_axis_mm":11.97282958475221,"depth_mm":7.840174129353235,"area_mm2":110.99913615782998},"shape":"irregular","orientation":"not parallel","margin":"not circumscribed"}],"scan_areas":[{"left":80.0,"top":48.0,"width":480.0,"height":402.0}],"frame":0,"provenance":{"model":"lesion-7cd5a39e2c33","calibration":null}}}],"density":null,"alarm":null}');
INSERT INTO "results" VALUES(5,3,'density','8d823120ea976edbbee427b76b4b3ae9a46e2ef533a170db8a7981a08cbf3998','2027-01-02 12:29:20.272670',1,NULL,'{"study_instance_uid":"1.2.826.0.1.3680043.8.498.12299306347019321260129248547629077766","subject":{"patient_id":"PHANTOM-3","issuer":"","name":"PHANTOM^Number 3","birth_date":"1970-01-01","sex":"F","accession_number":"PHMG3","study_date":"2026-01-05"},"images":[{"name":"1.2.826.0.1.3680043.8.498.41165234852927622508519075245730838233","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.1.2","sop_instance_uid":"1.2.826.0.1.3680043.8.498.41165234852927622508519075245730838233","series_instance_uid":"1.2.826.0.1.3680043.8.498.14029703439214074724505406365922491539"},"status":"analysed","reason":null,"topic":"density","scanner":"Synthetic Phantom generator","laterality":"R","rows":574,"columns":478,"frame_number":null,"view":{"laterality":"R","view":"CC","rois":[{"left":348.0,"top":288.5,"width":64.0,"height":63.86},{"left":284.0,"top":288.5,"width":64.0,"height":63.86},{"left":348.0,"top":224.64,"width":64.0,"height":63.86},{"left":284.0,"top":224.64,"width":64.0,"height":63.86}],"breast":{"left":216.0,"top":57.0,"width":262.0,"height":461.0},"density":{"category":"d","probabilities":[0.000612010989118672,0.027098841306485988,0.39166377774319305,0.5806253699612023],"score":3.552302506676479},"raw_score":3.2214609901796045},"scan":null}],"density":{"density":{"category":"d","probabilities":[0.000612010989118672,0.027098841306485988,0.39166377774319305,0.5806253699612023],"score":3.552302506676479},"left":null,"right":{"category":"d","probabilities":[0.000612010989118672,0.027098841306485988,0.39166377774319305,0.5806253699612023],"score":3.552302506676479},"raw_score":3.2214609901796045,"borderline":"c/d","sides_disagree":false,"provenance":{"model":"density-1c49b6335e30","calibration":null}},"alarm":null}');
INSERT INTO "results" VALUES(6,3,'density','8d823120ea976edbbee427b76b4b3ae9a46e2ef533a170db8a7981a08cbf3998','2027-01-02 12:29:20.525048',1,'{"reader":"Reader^Ann","organization":"Example","reviewed_at":"2027-01-02T12:29:20.448324Z","category":"a","impression":null,"edits":{"rois":{},"outlines":{},"frame_numbers":{}},"adjusted":null}','{"study_instance_uid":"1.2.826.0.1.3680043.8.498.12299306347019321260129248547629077766","subject":{"patient_id":"PHANTOM-3","issuer":"","name":"PHANTOM^Number 3","birth_date":"1970-01-01","sex":"F","accession_number":"PHMG3","study_date":"2026-01-05"},"images":[{"name":"1.2.826.0.1.3680043.8.498.41165234852927622508519075245730838233","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.1.2","sop_instance_uid":"1.2.826.0.1.3680043.8.498.41165234852927622508519075245730838233","series_instance_uid":"1.2.826.0.1.3680043.8.498.14029703439214074724505406365922491539"},"status":"analysed","reason":null,"topic":"density","scanner":"Synthetic Phantom generator","laterality":"R","rows":574,"columns":478,"frame_number":null,"view":{"laterality":"R","view":"CC","rois":[{"left":348.0,"top":288.5,"width":64.0,"height":63.86},{"left":284.0,"top":288.5,"width":64.0,"height":63.86},{"left":348.0,"top":224.64,"width":64.0,"height":63.86},{"left":284.0,"top":224.64,"width":64.0,"height":63.86}],"breast":{"left":216.0,"top":57.0,"width":262.0,"height":461.0},"density":{"category":"d","probabilities":[0.000612010989118672,0.027098841306485988,0.39166377774319305,0.5806253699612023],"score":3.552302506676479},"raw_score":3.2214609901796045},"scan":null}],"density":{"density":{"category":"d","probabilities":[0.000612010989118672,0.027098841306485988,0.39166377774319305,0.5806253699612023],"score":3.552302506676479},"left":null,"right":{"category":"d","probabilities":[0.000612010989118672,0.027098841306485988,0.39166377774319305,0.5806253699612023],"score":3.552302506676479},"raw_score":3.2214609901796045,"borderline":"c/d","sides_disagree":false,"provenance":{"model":"density-1c49b6335e30","calibration":null}},"alarm":null}');
INSERT INTO "results" VALUES(7,3,'density','7a52a209e7e0bbef7cc48cd83226349b200e6aeb099e0b4d4b7b940b1d317169','2027-01-02 12:29:20.877580',0,NULL,'{"study_instance_uid":"1.2.826.0.1.3680043.8.498.12299306347019321260129248547629077766","subject":{"patient_id":"PHANTOM-3","issuer":"","name":"PHANTOM^Number 3","birth_date":"1970-01-01","sex":"F","accession_number":"PHMG3","study_date":"2026-01-05"},"images":[{"name":"1.2.826.0.1.3680043.8.498.41165234852927622508519075245730838233","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.1.2","sop_instance_uid":"1.2.826.0.1.3680043.8.498.41165234852927622508519075245730838233","series_instance_uid":"1.2.826.0.1.3680043.8.498.14029703439214074724505406365922491539"},"status":"analysed","reason":null,"topic":"density","scanner":"Synthetic Phantom generator","laterality":"R","rows":574,"columns":478,"frame_number":null,"view":{"laterality":"R","view":"CC","rois":[{"left":348.0,"top":288.5,"width":64.0,"height":63.86},{"left":284.0,"top":288.5,"width":64.0,"height":63.86},{"left":348.0,"top":224.64,"width":64.0,"height":63.86},{"left":284.0,"top":224.64,"width":64.0,"height":63.86}],"breast":{"left":216.0,"top":57.0,"width":262.0,"height":461.0},"density":{"category":"d","probabilities":[0.000612010989118672,0.027098841306485988,0.39166377774319305,0.5806253699612023],"score":3.552302506676479},"raw_score":3.2214609901796045},"scan":null},{"name":"1.2.826.0.1.3680043.8.498.11601492360454301591474975248432454220","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.1.2","sop_instance_uid":"1.2.826.0.1.3680043.8.498.11601492360454301591474975248432454220","series_instance_uid":"1.2.826.0.1.3680043.8.498.14029703439214074724505406365922491539"},"status":"analysed","reason":null,"topic":"density","scanner":"Synthetic Phantom generator","laterality":"L","rows":574,"columns":478,"frame_number":null,"view":{"laterality":"L","view":"CC","rois":[{"left":70.0,"top":222.64,"width":64.0,"height":63.86},{"left":134.0,"top":222.64,"width":64.0,"height":63.86},{"left":70.0,"top":286.5,"width":64.0,"height":63.86},{"left":134.0,"top":286.5,"width":64.0,"height":63.86}],"breast":{"left":0.0,"top":57.0,"width":270.0,"height":461.0},"density":{"category":"d","probabilities":[0.00041151947365902775,0.018388403629184036,0.3080569472862953,0.6731431296108616],"score":3.6539316870343597},"raw_score":3.3013592779077707},"scan":null}],"density":{"density":{"category":"d","probabilities":[0.0005018559918956722,0.022332802820357323,0.34910879525223193,0.6280565459355151],"score":3.6047200311313663},"left":{"category":"d","probabilities":[0.00041151947365902775,0.018388403629184036,0.3080569472862953,0.6731431296108616],"score":3.6539316870343597},"right":{"category":"d","probabilities":[0.000612010989118672,0.027098841306485988,0.39166377774319305,0.5806253699612023],"score":3.552302506676479},"raw_score":3.261410134043688,"borderline":"c/d","sides_disagree":false,"provenance":{"model":"density-1c49b6335e30","calibration":null}},"alarm":null}');
INSERT INTO "results" VALUES(8,4,'lesion','cc950fc6acbd5315017714ab2538a5aefe0480d193c79315ef578e0f7453b392','2027-01-02 12:29:21.150353',1,NULL,'{"study_instance_uid":"1.2.826.0.1.3680043.8.498.11940024204836863776138874058285403086","subject":{"patient_id":"PHANTOM-4","issuer":"","name":"PHANTOM^Number 4","birth_date":"1970-01-01","sex":"F","accession_number":"PHUS4","study_date":"2026-01-05"},"images":[{"name":"1.2.826.0.1.3680043.8.498.94344335752824203370742205839533825346","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.6.1","sop_instance_uid":"1.2.826.0.1.3680043.8.498.94344335752824203370742205839533825346","series_instance_uid":"1.2.826.0.1.3680043.8.498.95115584552204036240299257702890725711"},"status":"analysed","reason":null,"topic":"lesion","scanner":"Synthetic Phantom generator","laterality":"R","rows":480,"columns":640,"frame_number":null,"view":null,"scan":{"lesions":[{"outline":[[215.05,211.39],[215.12,216.14],[217.37,225.38],[218.96,229.86],[221.62,233.8],[224.82,237.32],[228.23,240.63],[235.4,246.86],[239.17,249.72],[251.45,256.98],[255.71,259.08],[264.62,262.41],[273.86,264.65],[287.95,266.82],[292.69,267.0],[302.13,267.93],[311.64,268.0],[321.11,267.17],[330.45,265.42],[339.72,263.27],[348.82,260.55],[366.75,254.23],[371.18,252.51],[375.41,250.36],[383.33,245.1],[387.06,242.14],[390.53,238.91],[393.48,235.2],[395.61,230.96],[397.1,226.45],[399.21,217.18],[399.66,212.48],[398.91,207.81],[397.15,203.39],[394.65,199.38],[391.41,195.91],[384.08,189.89],[376.3,184.43],[372.17,182.08],[367.81,180.17],[354.32,175.55],[340.67,171.43],[331.34,169.57],[321.94,168.15],[317.2,168.0],[302.94,168.07],[293.55,169.61],[284.22,171.47],[265.38,174.02],[260.74,175.06],[256.19,176.43],[242.97,181.76],[238.68,183.79],[230.5,188.64],[223.02,194.51],[217.63,202.32],[215.9,206.73]],"drawn_by_reader":false,"probability":0.01880664542189342,"impression":"benign","raw_score":-3.2015732584813685,"size":{"long_axis_mm":16.07328965434966,"short_axis_mm":8.709173054414089,"depth_mm":10.447761194029852,"area_mm2":108.31218221806921},"shape":"oval","orientation":"parallel","margin":"circumscribed"}],"scan_areas":[{"left":80.0,"top":48.0,"width":480.0,"height":402.0}],"frame":0,"provenance":{"model":"lesion-7cd5a39e2c33","calibration":null}}}],"density":null,"alarm":null}');
CREATE TABLE studies (
	id INTEGER NOT NULL, 
	uid TEXT NOT NULL, 
	patient_id TEXT NOT NULL, 
	issuer TEXT NOT NULL, 
	patient_name TEXT NOT NULL, 
	accession_number TEXT NOT NULL, 
	study_date DATE, 
	scanner TEXT NOT NULL, 
	received_at DATETIME NOT NULL, 
	last_received_at DATETIME NOT NULL, 
	backfilled BOOLEAN NOT NULL, 
	silent BOOLEAN NOT NULL, 
	state TEXT NOT NULL, 
	reason_code TEXT, 
	reason TEXT, 
	due_at DATETIME, 
	generation INTEGER NOT NULL, 
	attempts INTEGER NOT NULL, 
	kept_since DATETIME, 
	assessed_at DATETIME, 
	skipped_images INTEGER NOT NULL, 
	failed_images INTEGER NOT NULL, 
	category TEXT, 
	density_score DOUBLE, 
	borderline TEXT, 
	density_model TEXT, 
	density_calibration TEXT, 
	density_raw_score DOUBLE, 
	probability DOUBLE, 
	impression TEXT, 
	lesion_model TEXT, 
	lesion_calibration TEXT, 
	lesion_raw_score DOUBLE, 
	reader_category TEXT, 
	reader_impression TEXT, 
	review_outdated BOOLEAN NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (uid)
);
INSERT INTO "studies" VALUES(1,'1.2.826.0.1.3680043.8.498.87405723026634174291408732333996985983','PHANTOM-1','','PHANTOM^Number 1','PHMG1','2026-01-05','Synthetic Phantom generator','2027-01-02 12:29:16.848820','2027-01-02 12:29:16.983693',0,0,'assessed',NULL,NULL,NULL,4,0,NULL,'2027-01-02 12:29:18.289288',0,0,'c',3.31091561691294966607e+00,NULL,'density-1c49b6335e30',NULL,3.0525562365296283751e+00,NULL,NULL,NULL,NULL,NULL,'d',NULL,0);
INSERT INTO "studies" VALUES(2,'1.2.826.0.1.3680043.8.498.40174236180311658410102193531600010766','PHANTOM-2','','PHANTOM^Number 2','PHUS2','2026-01-05','Synthetic Phantom generator','2027-01-02 12:29:19.110228','2027-01-02 12:29:19.109805',0,0,'assessed',NULL,NULL,NULL,1,0,NULL,'2027-01-02 12:29:19.522162',0,0,NULL,NULL,NULL,NULL,NULL,NULL,0.960522769028979,'malignant','lesion-7cd5a39e2c33',NULL,2.52511629279611948817e+00,NULL,'benign',0);
INSERT INTO "studies" VALUES(3,'1.2.826.0.1.3680043.8.498.12299306347019321260129248547629077766','PHANTOM-3','','PHANTOM^Number 3','PHMG3','2026-01-05','Synthetic Phantom generator','2027-01-02 12:29:20.138458','2027-01-02 12:29:20.755461',0,0,'assessed',NULL,NULL,NULL,2,0,NULL,'2027-01-02 12:29:20.273175',0,0,'d',3.60472003113136629792e+00,'c/d','density-1c49b6335e30',NULL,3.26141013404368784733e+00,NULL,NULL,NULL,NULL,NULL,'a',NULL,1);
INSERT INTO "studies" VALUES(4,'1.2.826.0.1.3680043.8.498.11940024204836863776138874058285403086','PHANTOM-4','','PHANTOM^Number 4','PHUS4','2026-01-05','Synthetic Phantom generator','2027-01-02 12:29:20.936154','2027-01-02 12:29:20.932585',0,0,'assessed',NULL,NULL,NULL,1,0,'2027-01-02 12:29:20.932585','2027-01-02 12:29:21.150839',0,0,NULL,NULL,NULL,NULL,NULL,NULL,1.88066454218934198117e-02,'benign','lesion-7cd5a39e2c33',NULL,-3.20157325848136853352e+00,NULL,NULL,0);
CREATE TABLE users (
	name TEXT NOT NULL, 
	full_name TEXT NOT NULL, 
	password_hash TEXT NOT NULL, 
	may_review BOOLEAN NOT NULL, 
	created_at DATETIME NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "users" VALUES('ann','Reader^Ann','$argon2id$v=19$m=65536,t=3,p=4$40GUU71MtCYN1YnDZ+fNLw$MpRI9COjPONVPSKnevRWTbuDd3cA5swSWqYVMkQVY/A',1,'2027-01-02 12:29:21.583240');
INSERT INTO "users" VALUES('vic','Viewer^Vic','$argon2id$v=19$m=65536,t=3,p=4$n9kexvpwq2LkVwD5YA3B6A$0j70iSZmX3PkeMSX5tCwPYaG9X/AM2UNAGbPbi5csJs',0,'2027-01-02 12:29:21.850765');
CREATE INDEX ix_studies_accession_number ON studies (accession_number);
CREATE INDEX ix_studies_backfilled_due_at ON studies (backfilled, due_at);
CREATE INDEX ix_studies_kept_since ON studies (kept_since);
CREATE INDEX ix_studies_patient_id ON studies (patient_id);
CREATE INDEX ix_studies_received_at ON studies (received_at);
CREATE INDEX ix_studies_state ON studies (state);
CREATE INDEX ix_studies_study_date ON studies (study_date);
CREATE INDEX ix_audit_study_id ON audit (study_id);
CREATE INDEX ix_images_file ON images (file);
CREATE INDEX ix_images_status ON images (status);
CREATE INDEX ix_images_study_id_eligible ON images (study_id, eligible);
CREATE INDEX ix_images_study_id_sop_instance_uid ON images (study_id, sop_instance_uid);
CREATE INDEX ix_results_study_id ON results (study_id);
CREATE INDEX ix_reports_file ON reports (file);
CREATE INDEX ix_reports_result_id ON reports (result_id);
CREATE INDEX ix_deliveries_result_id ON deliveries (result_id);
CREATE INDEX ix_deliveries_state_destination_due_at ON deliveries (state, destination, due_at);
CREATE INDEX ix_deliveries_study_id ON deliveries (study_id);
CREATE INDEX ix_studies_day ON studies (coalesce(study_date, date(received_at)), id, patient_name, patient_id, accession_number);
CREATE INDEX ix_studies_scanner ON studies (scanner, study_date, id, category, density_model, density_calibration);
CREATE INDEX ix_studies_dense ON studies (coalesce(study_date, date(received_at)), id) WHERE coalesce(reader_category, category) IN ('c', 'd');
CREATE INDEX ix_studies_borderline ON studies (coalesce(study_date, date(received_at)), id) WHERE borderline IS NOT NULL;
CREATE INDEX ix_studies_suspicious ON studies (coalesce(study_date, date(received_at)), id) WHERE 'malignant' = coalesce(reader_impression, impression);
CREATE INDEX ix_studies_changed ON studies (coalesce(study_date, date(received_at)), id) WHERE review_outdated = 1;
CREATE INDEX ix_studies_skipped ON studies (coalesce(study_date, date(received_at)), id) WHERE state || '' = 'skipped';
CREATE INDEX ix_studies_failed ON studies (coalesce(study_date, date(received_at)), id) WHERE state = 'failed' OR failed_images > 0;
COMMIT;
