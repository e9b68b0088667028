--
-- PostgreSQL database dump
--

\restrict freFZpzRK74vhh4Q7lImVia1bvmLfKWdX3n0OejhxF4hB0QGUUO9qJOyTA41eUF

-- Dumped from database version 18.6
-- Dumped by pg_dump version 18.6

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: saga; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA saga;


--
-- Name: batches; Type: SEQUENCE; Schema: saga; Owner: -
--

CREATE SEQUENCE saga.batches
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: counts; Type: TABLE; Schema: saga; Owner: -
--

CREATE TABLE saga.counts (
    app text NOT NULL,
    home integer NOT NULL,
    counts json NOT NULL
);


--
-- Name: erasures; Type: TABLE; Schema: saga; Owner: -
--

CREATE TABLE saga.erasures (
    id uuid NOT NULL,
    app text NOT NULL,
    at bigint NOT NULL,
    given_by text
);


--
-- Name: gaps; Type: TABLE; Schema: saga; Owner: -
--

CREATE TABLE saga.gaps (
    app text NOT NULL,
    since bigint,
    until bigint NOT NULL,
    reason text NOT NULL
);


--
-- Name: history_rows; Type: TABLE; Schema: saga; Owner: -
--

CREATE TABLE saga.history_rows (
    lot bigint NOT NULL,
    id uuid NOT NULL,
    place bigint NOT NULL,
    number bigint NOT NULL,
    at bigint NOT NULL,
    app text NOT NULL COLLATE pg_catalog."C",
    entries text NOT NULL
);


--
-- Name: history; Type: VIEW; Schema: saga; Owner: -
--

CREATE VIEW saga.history AS
 SELECT history_rows.app,
    (e.value ->> 0) AS saga,
    (e.value ->> 1) AS tenant,
    (e.value ->> 2) AS business_id,
    ((e.value ->> 3))::bigint AS number,
    to_timestamp((((((e.value ->> 4))::bigint)::numeric / 1000.0))::double precision) AS at,
    (e.value ->> 5) AS kind,
    (e.value ->> 6) AS input,
    (e.value ->> 7) AS input_id,
    (e.value ->> 8) AS result,
    (e.value -> 10) AS payload,
    (e.value -> 11) AS state,
    (e.value -> 12) AS emissions,
    (e.value -> 15) AS timeouts,
    (e.value ->> 13) AS traceparent,
    (e.value ->> 14) AS detail,
    history_rows.id
   FROM saga.history_rows,
    LATERAL json_array_elements((history_rows.entries)::json) e(value);


--
-- Name: instance_rows; Type: TABLE; Schema: saga; Owner: -
--

CREATE TABLE saga.instance_rows (
    id uuid NOT NULL,
    lot bigint NOT NULL,
    tenant_lot bigint NOT NULL,
    outcome_lot bigint,
    started bigint NOT NULL,
    updated bigint NOT NULL,
    due bigint,
    app text NOT NULL COLLATE pg_catalog."C",
    saga text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    business_id text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    outcome text COLLATE pg_catalog."C",
    failed_input text COLLATE pg_catalog."C",
    error text COLLATE pg_catalog."C",
    state jsonb,
    rest bytea NOT NULL
)
WITH (fillfactor='85');


--
-- Name: instances; Type: VIEW; Schema: saga; Owner: -
--

CREATE VIEW saga.instances AS
 SELECT app,
    saga,
    tenant,
    business_id,
    status,
    state,
    outcome,
    failed_input,
    error,
    to_timestamp((((started)::numeric / 1000.0))::double precision) AS started,
    to_timestamp((((updated)::numeric / 1000.0))::double precision) AS updated,
    to_timestamp((((due)::numeric / 1000.0))::double precision) AS next_timeout,
    id
   FROM saga.instance_rows;


--
-- Name: migrations; Type: TABLE; Schema: saga; Owner: -
--

CREATE TABLE saga.migrations (
    name text NOT NULL,
    applied timestamp with time zone DEFAULT now()
);


--
-- Name: positions; Type: TABLE; Schema: saga; Owner: -
--

CREATE TABLE saga.positions (
    app text NOT NULL,
    log text NOT NULL,
    topic_id text NOT NULL,
    offsets bigint[] NOT NULL,
    rebuilt_at bigint[] NOT NULL,
    current_to bigint NOT NULL,
    CONSTRAINT positions_log_check CHECK ((log = ANY (ARRAY['changelog'::text, 'journal'::text])))
);


--
-- Name: replays; Type: TABLE; Schema: saga; Owner: -
--

CREATE TABLE saga.replays (
    app text NOT NULL,
    partition integer NOT NULL,
    "offset" bigint NOT NULL,
    at bigint NOT NULL
);


--
-- Name: tallies; Type: TABLE; Schema: saga; Owner: -
--

CREATE TABLE saga.tallies (
    lot bigint NOT NULL,
    minute bigint NOT NULL,
    sort bigint NOT NULL,
    app text NOT NULL,
    saga text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    input text NOT NULL COLLATE pg_catalog."C",
    result text NOT NULL COLLATE pg_catalog."C",
    outcome text COLLATE pg_catalog."C",
    count bigint NOT NULL
)
WITH (fillfactor='70');


--
-- Data for Name: counts; Type: TABLE DATA; Schema: saga; Owner: -
--

COPY saga.counts (app, home, counts) FROM stdin;
archive	0	{"loan":{"running":1,"completed":1,"suspended":1,"waiting":1,"erased":1}}
archive	1	{"loan":{"running":2,"completed":1,"suspended":1,"waiting":1}}
\.


--
-- Data for Name: erasures; Type: TABLE DATA; Schema: saga; Owner: -
--

COPY saga.erasures (id, app, at, given_by) FROM stdin;
f77390cf-78a1-bba8-4993-53d728ae4a37	archive	1798878805232	operator
\.


--
-- Data for Name: gaps; Type: TABLE DATA; Schema: saga; Owner: -
--

COPY saga.gaps (app, since, until, reason) FROM stdin;
\.


--
-- Data for Name: history_rows; Type: TABLE DATA; Schema: saga; Owner: -
--

COPY saga.history_rows (lot, id, place, number, at, app, entries) FROM stdin;
-6657628008704263093	c950f0eb-1dff-9561-5f9d-5400983f04dd	1048576	24	1798878804598	archive	[["loan","acme","running",1,1798878804080,"event","lent","lent-running","started",1798878802507,{"loan":"running","amount":"100"},{"owed":"100","repayments":0},[],null,null,[["due","due",7258118400000]]],["loan","acme","running",2,1798878804080,"event","repaid","repaid-0","applied",1798878803028,{"loan":"running","amount":"0.50"},{"owed":"99.50","repayments":1},[],null,null,[]],["loan","acme","running",3,1798878804080,"event","repaid","repaid-1","applied",1798878803030,{"loan":"running","amount":"0.50"},{"owed":"99.00","repayments":2},[],null,null,[]],["loan","acme","running",4,1798878804080,"event","repaid","repaid-2","applied",1798878803031,{"loan":"running","amount":"0.50"},{"owed":"98.50","repayments":3},[],null,null,[]],["loan","acme","running",5,1798878804080,"event","repaid","repaid-3","applied",1798878803032,{"loan":"running","amount":"0.50"},{"owed":"98.00","repayments":4},[],null,null,[]],["loan","acme","running",6,1798878804080,"event","repaid","repaid-4","applied",1798878803034,{"loan":"running","amount":"0.50"},{"owed":"97.50","repayments":5},[],null,null,[]],["loan","acme","running",7,1798878804080,"event","repaid","repaid-5","applied",1798878803035,{"loan":"running","amount":"0.50"},{"owed":"97.00","repayments":6},[],null,null,[]],["loan","acme","running",8,1798878804080,"event","repaid","repaid-6","applied",1798878803037,{"loan":"running","amount":"0.50"},{"owed":"96.50","repayments":7},[],null,null,[]],["loan","acme","running",9,1798878804080,"event","repaid","repaid-7","applied",1798878803038,{"loan":"running","amount":"0.50"},{"owed":"96.00","repayments":8},[],null,null,[]],["loan","acme","running",10,1798878804080,"event","repaid","repaid-8","applied",1798878803040,{"loan":"running","amount":"0.50"},{"owed":"95.50","repayments":9},[],null,null,[]],["loan","acme","running",11,1798878804080,"event","repaid","repaid-9","applied",1798878803041,{"loan":"running","amount":"0.50"},{"owed":"95.00","repayments":10},[],null,null,[]],["loan","acme","running",12,1798878804080,"event","repaid","repaid-10","applied",1798878803042,{"loan":"running","amount":"0.50"},{"owed":"94.50","repayments":11},[],null,null,[]],["loan","acme","running",13,1798878804080,"event","repaid","repaid-11","applied",1798878803044,{"loan":"running","amount":"0.50"},{"owed":"94.00","repayments":12},[],null,null,[]],["loan","acme","running",14,1798878804080,"event","repaid","repaid-12","applied",1798878803045,{"loan":"running","amount":"0.50"},{"owed":"93.50","repayments":13},[],null,null,[]],["loan","acme","running",15,1798878804080,"event","repaid","repaid-13","applied",1798878803047,{"loan":"running","amount":"0.50"},{"owed":"93.00","repayments":14},[],null,null,[]],["loan","acme","running",16,1798878804080,"event","repaid","repaid-14","applied",1798878803049,{"loan":"running","amount":"0.50"},{"owed":"92.50","repayments":15},[],null,null,[]],["loan","acme","running",17,1798878804080,"event","repaid","repaid-15","applied",1798878803050,{"loan":"running","amount":"0.50"},{"owed":"92.00","repayments":16},[],null,null,[]],["loan","acme","running",18,1798878804080,"event","repaid","repaid-16","applied",1798878803052,{"loan":"running","amount":"0.50"},{"owed":"91.50","repayments":17},[],null,null,[]],["loan","acme","running",19,1798878804080,"event","repaid","repaid-17","applied",1798878803053,{"loan":"running","amount":"0.50"},{"owed":"91.00","repayments":18},[],null,null,[]],["loan","acme","running",20,1798878804080,"event","repaid","repaid-18","applied",1798878803055,{"loan":"running","amount":"0.50"},{"owed":"90.50","repayments":19},[],null,null,[]],["loan","acme","running",21,1798878804080,"event","repaid","repaid-19","applied",1798878803056,{"loan":"running","amount":"0.50"},{"owed":"90.00","repayments":20},[],null,null,[]],["loan","acme","running",22,1798878804080,"event","lent","lent-again","dead-lettered",1798878803064,{"loan":"running","amount":"7"},null,[],null,"already-started",[]],["loan","acme","running",23,1798878804598,"event","lent","lent-again","dead-lettered",1798878803064,{"loan":"running","amount":"7"},null,[],null,"already-started",[]],["loan","acme","running",24,1798878804598,"command","replay","ee3ab2da-dc98-4358-be8d-2588dc5b7910","applied",1798878804598,null,null,[],null,"operator",[]]]
-6657628008704263093	e7a1f797-03dc-da4e-e321-54bbe461eb68	1048576	2	1798878804080	archive	[["loan","acme","completed",1,1798878804080,"event","lent","lent-completed","started",1798878803023,{"loan":"completed","amount":"1"},{"owed":"1","repayments":0},[],null,null,[["due","due",7258118400000]]],["loan","acme","completed",2,1798878804080,"event","repaid","other-0","completed",1798878803058,{"loan":"completed","amount":"1"},{"owed":"0","repayments":1},[["settled","afe63126-997b-83de-ad95-c93b01dfdbfe",{"loan":"completed","repayments":1}]],null,"settled",[]]]
-6657628008704263093	21b50ec1-9dd8-a55a-87a4-08911ef7ef06	1048576	3	1798878804080	archive	[["loan","acme","suspended",1,1798878804080,"event","lent","lent-suspended","started",1798878803024,{"loan":"suspended","amount":"5"},{"owed":"5","repayments":0},[],null,null,[["due","due",7258118400000]]],["loan","acme","suspended",2,1798878804080,"event","repaid","other-1","failed",1798878803059,{"loan":"suspended","amount":"-1"},null,[],null,"ValueError: A repayment cannot be negative.",[]],["loan","acme","suspended",3,1798878804080,"event","repaid","other-2","queued",1798878803060,{"loan":"suspended","amount":"5"},null,[],null,null,[]]]
-6657628008704263093	8e67451e-ba64-3a11-d2a8-705b63fc5df5	1048576	1	1798878804080	archive	[["loan","acme","waiting",1,1798878804080,"event","repaid","other-3","queued",1798878803062,{"loan":"waiting","amount":"2"},null,[],null,null,[]]]
-7852599466771703644	c950f0eb-1df5-e517-c8d2-846f98489d89	1048576	22	1798878804101	archive	[["loan","köln","running",1,1798878804101,"event","lent","lent-running","started",1798878803021,{"loan":"running","amount":"100"},{"owed":"100","repayments":0},[],null,null,[["due","due",7258118400000]]],["loan","köln","running",2,1798878804101,"event","repaid","repaid-0","applied",1798878803029,{"loan":"running","amount":"0.50"},{"owed":"99.50","repayments":1},[],null,null,[]],["loan","köln","running",3,1798878804101,"event","repaid","repaid-1","applied",1798878803030,{"loan":"running","amount":"0.50"},{"owed":"99.00","repayments":2},[],null,null,[]],["loan","köln","running",4,1798878804101,"event","repaid","repaid-2","applied",1798878803032,{"loan":"running","amount":"0.50"},{"owed":"98.50","repayments":3},[],null,null,[]],["loan","köln","running",5,1798878804101,"event","repaid","repaid-3","applied",1798878803033,{"loan":"running","amount":"0.50"},{"owed":"98.00","repayments":4},[],null,null,[]],["loan","köln","running",6,1798878804101,"event","repaid","repaid-4","applied",1798878803034,{"loan":"running","amount":"0.50"},{"owed":"97.50","repayments":5},[],null,null,[]],["loan","köln","running",7,1798878804101,"event","repaid","repaid-5","applied",1798878803036,{"loan":"running","amount":"0.50"},{"owed":"97.00","repayments":6},[],null,null,[]],["loan","köln","running",8,1798878804101,"event","repaid","repaid-6","applied",1798878803038,{"loan":"running","amount":"0.50"},{"owed":"96.50","repayments":7},[],null,null,[]],["loan","köln","running",9,1798878804101,"event","repaid","repaid-7","applied",1798878803039,{"loan":"running","amount":"0.50"},{"owed":"96.00","repayments":8},[],null,null,[]],["loan","köln","running",10,1798878804101,"event","repaid","repaid-8","applied",1798878803040,{"loan":"running","amount":"0.50"},{"owed":"95.50","repayments":9},[],null,null,[]],["loan","köln","running",11,1798878804101,"event","repaid","repaid-9","applied",1798878803042,{"loan":"running","amount":"0.50"},{"owed":"95.00","repayments":10},[],null,null,[]],["loan","köln","running",12,1798878804101,"event","repaid","repaid-10","applied",1798878803043,{"loan":"running","amount":"0.50"},{"owed":"94.50","repayments":11},[],null,null,[]],["loan","köln","running",13,1798878804101,"event","repaid","repaid-11","applied",1798878803044,{"loan":"running","amount":"0.50"},{"owed":"94.00","repayments":12},[],null,null,[]],["loan","köln","running",14,1798878804101,"event","repaid","repaid-12","applied",1798878803046,{"loan":"running","amount":"0.50"},{"owed":"93.50","repayments":13},[],null,null,[]],["loan","köln","running",15,1798878804101,"event","repaid","repaid-13","applied",1798878803048,{"loan":"running","amount":"0.50"},{"owed":"93.00","repayments":14},[],null,null,[]],["loan","köln","running",16,1798878804101,"event","repaid","repaid-14","applied",1798878803050,{"loan":"running","amount":"0.50"},{"owed":"92.50","repayments":15},[],null,null,[]],["loan","köln","running",17,1798878804101,"event","repaid","repaid-15","applied",1798878803051,{"loan":"running","amount":"0.50"},{"owed":"92.00","repayments":16},[],null,null,[]],["loan","köln","running",18,1798878804101,"event","repaid","repaid-16","applied",1798878803053,{"loan":"running","amount":"0.50"},{"owed":"91.50","repayments":17},[],null,null,[]],["loan","köln","running",19,1798878804101,"event","repaid","repaid-17","applied",1798878803054,{"loan":"running","amount":"0.50"},{"owed":"91.00","repayments":18},[],null,null,[]],["loan","köln","running",20,1798878804101,"event","repaid","repaid-18","applied",1798878803055,{"loan":"running","amount":"0.50"},{"owed":"90.50","repayments":19},[],null,null,[]],["loan","köln","running",21,1798878804101,"event","repaid","repaid-19","applied",1798878803057,{"loan":"running","amount":"0.50"},{"owed":"90.00","repayments":20},[],null,null,[]],["loan","köln","running",22,1798878804101,"event","lent","lent-again","dead-lettered",1798878803064,{"loan":"running","amount":"7"},null,[],null,"already-started",[]]]
-7852599466771703644	e7a1f797-03cd-53a3-fbe6-718999dacc69	1048576	2	1798878804101	archive	[["loan","köln","completed",1,1798878804101,"event","lent","lent-completed","started",1798878803023,{"loan":"completed","amount":"1"},{"owed":"1","repayments":0},[],null,null,[["due","due",7258118400000]]],["loan","köln","completed",2,1798878804101,"event","repaid","other-0","completed",1798878803058,{"loan":"completed","amount":"1"},{"owed":"0","repayments":1},[["settled","9bf38434-b807-823e-af8c-189b0446f2d9",{"loan":"completed","repayments":1}]],null,"settled",[]]]
-7852599466771703644	21b50ec1-9da2-426e-8b89-ce1008ac301e	1048576	3	1798878804101	archive	[["loan","köln","suspended",1,1798878804101,"event","lent","lent-suspended","started",1798878803025,{"loan":"suspended","amount":"5"},{"owed":"5","repayments":0},[],null,null,[["due","due",7258118400000]]],["loan","köln","suspended",2,1798878804101,"event","repaid","other-1","failed",1798878803060,{"loan":"suspended","amount":"-1"},null,[],null,"ValueError: A repayment cannot be negative.",[]],["loan","köln","suspended",3,1798878804101,"event","repaid","other-2","queued",1798878803061,{"loan":"suspended","amount":"5"},null,[],null,null,[]]]
-7852599466771703644	f77390cf-7824-b4b0-aed5-771df1591818	1048576	1	1798878804101	archive	[["loan","köln","erased",1,1798878804101,"event","lent","lent-erased","started",1798878803026,{"loan":"erased","amount":"1"},{"owed":"1","repayments":0},[],null,null,[["due","due",7258118400000]]]]
-7852599466771703644	8e67451e-ba07-19ce-2822-1f55142d6768	1048576	1	1798878804101	archive	[["loan","köln","waiting",1,1798878804101,"event","repaid","other-3","queued",1798878803063,{"loan":"waiting","amount":"2"},null,[],null,null,[]]]
\.


--
-- Data for Name: instance_rows; Type: TABLE DATA; Schema: saga; Owner: -
--

COPY saga.instance_rows (id, lot, tenant_lot, outcome_lot, started, updated, due, app, saga, tenant, business_id, status, outcome, failed_input, error, state, rest) FROM stdin;
c950f0eb-1dff-9561-5f9d-5400983f04dd	-7179409531711865629	-8956270986597110371	\N	1798878802507	1798878804598	7258118400000	archive	loan	acme	running	running	\N	\N	\N	{"owed": "90.00", "repayments": 20}	\\xdc001301cf00000699e991a800010118cf000001a2d588324bcf000001a2d5883a76c001ceb8acd105c0c40c6c656e742d72756e6e696e67c400cf000001a2d58838709199cf00000699e991a800d92464646131303934612d633533632d383235322d613637332d666335653965366330613165a3647565c40e7b2272656d696e646572223a317da3647565cf000001a2d58838700090c0900000c0
e7a1f797-03dc-da4e-e321-54bbe461eb68	-4229042262075604885	960123780168034366	-6803442678097652195	1798878803023	1798878804080	\N	archive	loan	acme	completed	completed	settled	\N	\N	{"owed": "0", "repayments": 1}	\\xdc001301c0020102cf000001a2d588344fcf000001a2d5883870c001ceb8acd105a7736574746c6564c40e6c656e742d636f6d706c65746564c400c090900000c0
21b50ec1-9dd8-a55a-87a4-08911ef7ef06	-8318719717185455285	1832299450384626077	\N	1798878803024	1798878804080	\N	archive	loan	acme	suspended	suspended	\N	repaid	ValueError: A repayment cannot be negative.	{"owed": "5", "repayments": 0}	\\xdc001301c0010103cf000001a2d5883450cf000001a2d5883870c001ceb8acd105c0c40e6c656e742d73757370656e646564c400c09199cf00000699e991a800d92432356538313936352d373034352d386430392d616331302d393462363234316437306232a3647565c40e7b2272656d696e646572223a317da3647565cf000001a2d58838700090c09297d3ffffc77cedd327ffcf000001a2d588387000a000000197cf000001a2d5883474cf000001a2d588387001ad617263686976652e6c6f616e73000001020097d92436333430376539632d346536632d383939632d613864392d613239656234383035623762cf000001a2d5883870a6726570616964c0aa56616c75654572726f72bf412072657061796d656e742063616e6e6f74206265206e656761746976652ed9be54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c65202274657374732f65766f6c7574696f6e2f617263686976652e7079222c206c696e652035302c20696e2072657061790a2020202072616973652056616c75654572726f722822412072657061796d656e742063616e6e6f74206265206e656761746976652e22290a56616c75654572726f723a20412072657061796d656e742063616e6e6f74206265206e656761746976652e0a
8e67451e-ba64-3a11-d2a8-705b63fc5df5	-7473196028764118006	-2045753550950492159	\N	1798878804080	1798878804080	\N	archive	loan	acme	waiting	waiting	\N	\N	\N	\N	\\xdc001301cf00000722fe6c787100000100cf000001a2d5883870c00000c0c400c400c0909197cf000001a2d5883476cf000001a2d588387001ad617263686976652e6c6f616e730000010100c0
c950f0eb-1df5-e517-c8d2-846f98489d89	-7179409531711865629	-4303488230272855206	\N	1798878803021	1798878804101	7258118400000	archive	loan	köln	running	running	\N	\N	\N	{"owed": "90.00", "repayments": 20}	\\xdc001301cf00000699e991a800010116cf000001a2d588344dcf000001a2d5883885c001ceb8acd105c0c40c6c656e742d72756e6e696e67c400cf000001a2d58838859199cf00000699e991a800d92436326230356635612d626337612d386462652d613065322d656166643565646635333735a3647565c40e7b2272656d696e646572223a317da3647565cf000001a2d58838850090c0900000c0
e7a1f797-03cd-53a3-fbe6-718999dacc69	-4229042262075604885	2732931959585533247	-6803442678097652195	1798878803023	1798878804101	\N	archive	loan	köln	completed	completed	settled	\N	\N	{"owed": "0", "repayments": 1}	\\xdc001301c0020102cf000001a2d588344fcf000001a2d5883885c001ceb8acd105a7736574746c6564c40e6c656e742d636f6d706c65746564c400c090900000c0
21b50ec1-9da2-426e-8b89-ce1008ac301e	-8318719717185455285	359320329978864470	\N	1798878803025	1798878804101	\N	archive	loan	köln	suspended	suspended	\N	repaid	ValueError: A repayment cannot be negative.	{"owed": "5", "repayments": 0}	\\xdc001301c0010103cf000001a2d5883451cf000001a2d5883885c001ceb8acd105c0c40e6c656e742d73757370656e646564c400c09199cf00000699e991a800d92431636138613264382d346136332d386465622d613961332d333632623138343337626631a3647565c40e7b2272656d696e646572223a317da3647565cf000001a2d58838850090c09297d3ffffc77cedd327ffcf000001a2d588388500a000000197cf000001a2d5883475cf000001a2d588388501ad617263686976652e6c6f616e73000001020097d92438363166323237612d383731342d386263392d616164312d343733356330396564353363cf000001a2d5883885a6726570616964c0aa56616c75654572726f72bf412072657061796d656e742063616e6e6f74206265206e656761746976652ed9be54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c65202274657374732f65766f6c7574696f6e2f617263686976652e7079222c206c696e652035302c20696e2072657061790a2020202072616973652056616c75654572726f722822412072657061796d656e742063616e6e6f74206265206e656761746976652e22290a56616c75654572726f723a20412072657061796d656e742063616e6e6f74206265206e656761746976652e0a
f77390cf-7824-b4b0-aed5-771df1591818	-7179409531711865629	-4303488230272855206	\N	1798878803026	1798878804101	7258118400000	archive	loan	köln	erased	running	\N	\N	\N	{"owed": "1", "repayments": 0}	\\xdc001301cf00000699e991a800010101cf000001a2d5883452cf000001a2d5883885c001ceb8acd105c0c40b6c656e742d657261736564c400c09199cf00000699e991a800d92464623237353533302d373639302d383834632d613737322d623631653533333232643036a3647565c40e7b2272656d696e646572223a317da3647565cf000001a2d58838850090c0900000c0
8e67451e-ba07-19ce-2822-1f55142d6768	-7473196028764118006	2374677162149486080	\N	1798878804101	1798878804101	\N	archive	loan	köln	waiting	waiting	\N	\N	\N	\N	\\xdc001301cf00000722fe6c788600000100cf000001a2d5883885c00000c0c400c400c0909197cf000001a2d5883477cf000001a2d588388501ad617263686976652e6c6f616e730000010100c0
\.


--
-- Data for Name: migrations; Type: TABLE DATA; Schema: saga; Owner: -
--

COPY saga.migrations (name, applied) FROM stdin;
0001_mirror.sql	2027-01-02 08:33:22.397513+00
\.


--
-- Data for Name: positions; Type: TABLE DATA; Schema: saga; Owner: -
--

COPY saga.positions (app, log, topic_id, offsets, rebuilt_at, current_to) FROM stdin;
archive	changelog	ZT+n80Y0Qf6P3plhUfNSGA	{37,33}	{37,33}	1798878806190
archive	journal	Mu3gEkBTT1CcB5yo8JHlhQ	{10,2}	{10,2}	1798878806190
\.


--
-- Data for Name: replays; Type: TABLE DATA; Schema: saga; Owner: -
--

COPY saga.replays (app, partition, "offset", at) FROM stdin;
archive	0	0	1798878804599
\.


--
-- Data for Name: tallies; Type: TABLE DATA; Schema: saga; Owner: -
--

COPY saga.tallies (lot, minute, sort, app, saga, kind, input, result, outcome, count) FROM stdin;
7116261835668228934	29981313	6443296428636606136	archive	loan	event	lent	started	\N	8
5500991095469823981	29981313	6443296428636606136	archive	loan	event	lent	started	\N	4
7116261835668228934	29981313	7188086048934049865	archive	loan	event	repaid	applied	\N	40
5500991095469823981	29981313	7188086048934049865	archive	loan	event	repaid	applied	\N	20
7116261835668228934	29981313	-7956918753101328140	archive	loan	event	repaid	completed	settled	2
5500991095469823981	29981313	-7956918753101328140	archive	loan	event	repaid	completed	settled	1
7116261835668228934	29981313	-2825149262830544541	archive	loan	event	repaid	failed	\N	2
5500991095469823981	29981313	-2825149262830544541	archive	loan	event	repaid	failed	\N	1
7116261835668228934	29981313	-5264375586063808533	archive	loan	event	repaid	queued	\N	4
5500991095469823981	29981313	-5264375586063808533	archive	loan	event	repaid	queued	\N	2
7116261835668228934	29981313	-9041253167998696985	archive	loan	event	lent	dead-lettered	\N	3
5500991095469823981	29981313	-9041253167998696985	archive	loan	event	lent	dead-lettered	\N	2
7116261835668228934	29981313	-1382057642206587949	archive	loan	command	replay	applied	\N	1
5500991095469823981	29981313	-1382057642206587949	archive	loan	command	replay	applied	\N	1
7116261835668228934	29981313	-977648296076882279	archive	loan	command	erase	erased	\N	1
5500991095469823981	29981313	-977648296076882279	archive	loan	command	erase	erased	\N	1
8954167342876824444	29981313	6443296428636606136	archive	loan	event	lent	started	\N	4
8954167342876824444	29981313	7188086048934049865	archive	loan	event	repaid	applied	\N	20
8954167342876824444	29981313	-7956918753101328140	archive	loan	event	repaid	completed	settled	1
8954167342876824444	29981313	-2825149262830544541	archive	loan	event	repaid	failed	\N	1
8954167342876824444	29981313	-5264375586063808533	archive	loan	event	repaid	queued	\N	2
8954167342876824444	29981313	-9041253167998696985	archive	loan	event	lent	dead-lettered	\N	1
\.


--
-- Name: batches; Type: SEQUENCE SET; Schema: saga; Owner: -
--

SELECT pg_catalog.setval('saga.batches', 1, true);


--
-- Name: counts counts_pkey; Type: CONSTRAINT; Schema: saga; Owner: -
--

ALTER TABLE ONLY saga.counts
    ADD CONSTRAINT counts_pkey PRIMARY KEY (app, home);


--
-- Name: erasures erasures_pkey; Type: CONSTRAINT; Schema: saga; Owner: -
--

ALTER TABLE ONLY saga.erasures
    ADD CONSTRAINT erasures_pkey PRIMARY KEY (id);


--
-- Name: instance_rows instance_rows_pkey; Type: CONSTRAINT; Schema: saga; Owner: -
--

ALTER TABLE ONLY saga.instance_rows
    ADD CONSTRAINT instance_rows_pkey PRIMARY KEY (id);


--
-- Name: migrations migrations_pkey; Type: CONSTRAINT; Schema: saga; Owner: -
--

ALTER TABLE ONLY saga.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (name);


--
-- Name: positions positions_pkey; Type: CONSTRAINT; Schema: saga; Owner: -
--

ALTER TABLE ONLY saga.positions
    ADD CONSTRAINT positions_pkey PRIMARY KEY (app, log);


--
-- Name: replays replays_pkey; Type: CONSTRAINT; Schema: saga; Owner: -
--

ALTER TABLE ONLY saga.replays
    ADD CONSTRAINT replays_pkey PRIMARY KEY (app, partition, "offset");


--
-- Name: tallies tallies_pkey; Type: CONSTRAINT; Schema: saga; Owner: -
--

ALTER TABLE ONLY saga.tallies
    ADD CONSTRAINT tallies_pkey PRIMARY KEY (lot, minute, sort);


--
-- Name: history_by_age; Type: INDEX; Schema: saga; Owner: -
--

CREATE INDEX history_by_age ON saga.history_rows USING btree (app, at);


--
-- Name: history_by_instance; Type: INDEX; Schema: saga; Owner: -
--

CREATE INDEX history_by_instance ON saga.history_rows USING btree (lot, id, place);


--
-- Name: instances_by_due; Type: INDEX; Schema: saga; Owner: -
--

CREATE INDEX instances_by_due ON saga.instance_rows USING btree (lot, due) WHERE (due IS NOT NULL);


--
-- Name: instances_by_outcome; Type: INDEX; Schema: saga; Owner: -
--

CREATE INDEX instances_by_outcome ON saga.instance_rows USING btree (outcome_lot, started) WHERE (outcome_lot IS NOT NULL);


--
-- Name: instances_by_status; Type: INDEX; Schema: saga; Owner: -
--

CREATE INDEX instances_by_status ON saga.instance_rows USING btree (lot, started);


--
-- Name: instances_by_tenant; Type: INDEX; Schema: saga; Owner: -
--

CREATE INDEX instances_by_tenant ON saga.instance_rows USING btree (tenant_lot, started);


--
-- Name: tallies_by_age; Type: INDEX; Schema: saga; Owner: -
--

CREATE INDEX tallies_by_age ON saga.tallies USING btree (minute);


--
-- PostgreSQL database dump complete
--

\unrestrict freFZpzRK74vhh4Q7lImVia1bvmLfKWdX3n0OejhxF4hB0QGUUO9qJOyTA41eUF

